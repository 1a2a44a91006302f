//! A job's inputs, read and checked, and the loss that they define.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::model::MarkovLogic;

use crate::error::{Error, Result};
use crate::infer::{Engine, Layout};
use crate::job::model_file::{self, Stored, StoredNetwork, is_rule_file, is_table};
use crate::job::progress::{Event, Progress};
use crate::job::settings::{Job, Loss, RuleSettings};
use crate::math::random::Key;
use crate::mln::{
    Grounding, Labels, Likelihood, Mapping, Names, Program, PseudoLikelihood, Reading, Role, Roles,
    Scope, Targets, World, near_misses,
};
use crate::optim::SecondOrder;
use crate::report::read_weights;
use crate::source::Source;

pub(super) struct Problem<'a> {
    pub job: &'a Job,
    pub program: Program,
    pub roles: Roles,
    mapping: &'a Mapping,
    pub worlds: Vec<World>,
    /// The starting weights.
    pub start: Vec<f64>,
}

/// The loss that a job asks for, on its grounded training worlds.
pub(super) enum Target {
    Likelihood(Box<Likelihood>),
    Pseudo(PseudoLikelihood),
}

fn read_sources(worlds: &[Vec<PathBuf>]) -> Result<Vec<Vec<Source>>> {
    worlds.iter().map(|files| files.iter().map(Source::read).collect()).collect()
}

impl<'a> Problem<'a> {
    pub fn read(job: &'a Job, settings: &'a RuleSettings, progress: Progress) -> Result<Self> {
        progress(Event::Stage("reading"));
        let rules: Vec<Source> = settings.rules.iter().map(Source::read).collect::<Result<_>>()?;
        let mut program = Program::new(&rules)?;
        let roles = roles(&program, settings)?;
        if settings.unit_rules {
            program.add_unit_rules(&roles)?;
        }
        let mapping = &settings.mapping;
        for (columns, origin) in mapping.columns.iter().zip(&settings.mapping_origins) {
            columns.check(&program, |cause, remedy| origin.error(cause, remedy))?;
        }
        let reading = Reading { mapping, roles: &roles, needs_labels: true };
        let mut worlds = World::read_all(&program, reading, &read_sources(&job.train)?)?;
        for world in worlds.iter().filter(|_| !mapping.is_empty()) {
            // Before templates name every constant. A table left out of a world is easily missed, too.
            let warnings = [near_misses(&program, world), roles.absent_evidence(&program, world)];
            warnings.iter().flatten().for_each(|warning| progress(Event::Warning(warning)));
        }
        program.expand_templates(&mut worlds)?;
        if program.soft_rules().next().is_none() {
            let remedy = "add a rule without a full stop, or set model.unit_rules = true";
            return Err(Error::input("there are no weights to learn", remedy).at(rules[0].name()));
        }
        let dropped = roles.drop_hidden_facts(&program, &mut worlds);
        for warning in dropped.into_iter().chain(one_sided_labels(&program, &roles, &worlds)) {
            progress(Event::Warning(&warning));
        }

        let mut start: Vec<f64> =
            program.soft_rules().map(|rule| rule.weight().unwrap_or(0.0)).collect();
        for path in &job.init {
            apply_init(path, &program, &mut start, progress)?;
        }
        Ok(Self { job, program, roles, mapping, worlds, start })
    }

    pub fn rule_names(&self) -> Vec<String> {
        self.program.soft_rules().map(|rule| rule.text().into()).collect()
    }

    /// The names of the predicates with this role.
    pub fn names(&self, role: Role) -> Vec<String> {
        self.roles.names(&self.program, role).into_iter().map(String::from).collect()
    }

    pub fn stored(&self, weights: &[f64]) -> StoredNetwork {
        StoredNetwork {
            rules: self.program.with_weights(weights),
            query: self.names(Role::Query),
            hidden: self.names(Role::Hidden),
            targets: self.roles.targets,
            mapping: self.mapping.clone(),
        }
    }

    /// The model with these weights, read back as a stored one is.
    pub fn model(&self, weights: &[f64]) -> Result<MarkovLogic> {
        let name = self.job.output.join("learned.mln");
        MarkovLogic::restore(self.stored(weights), &name.display().to_string(), None)
    }

    /// Reads worlds that will be scored, so that a fault in them shows before training, not after.
    pub fn read_held_out(&self, paths: &[Vec<PathBuf>]) -> Result<Vec<Vec<Source>>> {
        let sources = read_sources(paths)?;
        let reading = Reading { mapping: self.mapping, roles: &self.roles, needs_labels: true };
        let mut worlds = World::read_all(&self.program, reading, &sources)?;
        self.roles.drop_hidden_facts(&self.program, &mut worlds);
        // Without weights, grounding finds just the hard rules, which the evidence may contradict.
        let none = vec![0.0; self.start.len()];
        let grounding = Grounding::new(
            &self.program,
            &worlds,
            &self.roles,
            Labels::Hidden,
            Scope::Weighted(&none),
        )?;
        let names = Names { program: &self.program, worlds: &worlds, grounding: &grounding };
        Engine::check(&grounding.network).map_err(|obstacle| names.obstacle(&obstacle))?;
        if let Some(world) =
            worlds.first().filter(|_| grounding.query_atoms(&self.roles).next().is_none())
        {
            return Err(no_query_atoms(world, self.roles.targets));
        }
        Ok(sources)
    }

    pub fn ground(&self, progress: Progress) -> Result<(Grounding, Target)> {
        progress(Event::Stage("grounding"));
        let (grounding, target) = self.ground_worlds(0..self.worlds.len())?;
        if grounding.query_atoms(&self.roles).next().is_none() {
            return Err(no_query_atoms(&self.worlds[0], self.roles.targets));
        }
        Ok((grounding, target))
    }

    pub fn ground_worlds(&self, numbers: Range<usize>) -> Result<(Grounding, Target)> {
        let Self { job, program, roles, .. } = self;
        let (key, worlds) =
            (Key::new(job.inference.seed).child(numbers.start as u64), &self.worlds[numbers]);
        let scope = if job.loss == Loss::Likelihood { Scope::Open } else { Scope::NearData };
        let grounding = Grounding::new(program, worlds, roles, Labels::Hidden, scope)?;

        let names = Names { program, worlds, grounding: &grounding };
        let target = if job.loss == Loss::Likelihood {
            Target::Likelihood(Box::new(Likelihood::new(names, job.inference.method, key)?))
        } else if let Some(world) = grounding.observed_world() {
            Target::Pseudo(
                PseudoLikelihood::new(&grounding.network, &world)
                    .map_err(|conflict| names.broken_by_data(&conflict))?,
            )
        } else {
            let unknown =
                names.atom(grounding.observed.iter().position(Option::is_none).unwrap_or(0));
            let cause = format!(
                "pseudo-likelihood needs every atom's truth, but the training data lists {unknown} as unknown"
            );
            return Err(job.error(
                &cause,
                "set train.objective = \"likelihood\", which sums unknown atoms out",
            ));
        };
        Ok((grounding, target))
    }
}

impl Target {
    /// How inference divides the network. Pseudo-likelihood needs none.
    pub fn layout(&mut self, weights: &[f64]) -> Option<Layout> {
        match self {
            Self::Likelihood(likelihood) => Some(likelihood.layout(weights)),
            Self::Pseudo(_) => None,
        }
    }

    pub fn is_sampled(&self) -> bool {
        matches!(self, Self::Likelihood(likelihood) if !likelihood.is_exact())
    }

    pub fn loss(&mut self) -> &mut dyn SecondOrder {
        match self {
            Self::Likelihood(likelihood) => likelihood.as_mut(),
            Self::Pseudo(pseudo) => pseudo,
        }
    }
}

fn roles(program: &Program, settings: &RuleSettings) -> Result<Roles> {
    let mut roles = Roles::uniform(program, Role::Query);
    roles.targets = settings.targets;
    for (role, names) in [(Role::Query, &settings.query), (Role::Hidden, &settings.hidden)] {
        if let Some((names, origin)) = names {
            roles.assign(program, role, names, |cause, remedy| origin.error(cause, remedy))?;
        }
    }
    Ok(roles)
}

/// A warning about query predicates whose training labels can only be all false, or all true.
fn one_sided_labels(program: &Program, roles: &Roles, worlds: &[World]) -> Option<String> {
    let names = roles.names_where(program, Role::Query, |predicate| {
        let mut truths = worlds.iter().flat_map(|world| world.truths(predicate));
        match roles.targets {
            Targets::All => truths.next().is_none(),
            Targets::Listed => !truths.any(|&truth| truth == Some(false)),
        }
    });
    let names = (!names.is_empty()).then(|| names.join(", "))?;
    Some(match roles.targets {
        Targets::All => format!(
            "the training data has no facts for {names}, so every such atom is learned as false"
        ),
        Targets::Listed => format!(
            "the targets are `listed`, but the training data lists no false atom of {names}; list some, as in !P(A,B), or set model.targets = \"all\""
        ),
    })
}

fn no_query_atoms(world: &World, targets: Targets) -> Error {
    let remedy = match targets {
        Targets::All => {
            "add facts, or declare the constants in the rules, as in `person = {Anna, Bob}`"
        }
        Targets::Listed => "list some as true or false, or set model.targets = \"all\"",
    };
    Error::input("the query predicates have no ground atoms here", remedy).at(&world.name)
}

/// Overwrites the weights of the rules that a table or a model names, whatever their spacing.
fn apply_init(path: &Path, program: &Program, start: &mut [f64], progress: Progress) -> Result<()> {
    let weights_of = |rules: Source| -> Result<Vec<(String, f64)>> {
        let other = Program::new(&[rules])?;
        Ok(other
            .soft_rules()
            .filter_map(|rule| Some((rule.text().to_string(), rule.weight()?)))
            .collect())
    };
    let given = if is_table(path) {
        read_weights(&Source::read(path)?, "rule")?
            .into_iter()
            .map(|(rule, _, weight)| (rule, weight))
            .collect()
    } else if is_rule_file(path) {
        weights_of(Source::read(path)?)?
    } else {
        let (name, bytes) = model_file::read(path)?;
        match model_file::decode(&bytes, &name)? {
            Stored::MarkovLogic { rules, .. } | Stored::Network(StoredNetwork { rules, .. }) => {
                weights_of(Source::new(name, rules))?
            }
            Stored::Crf(_) => Vec::new(),
        }
    };
    let squeezed = |name: &str| name.split_whitespace().collect::<String>();
    // A rule that is written twice takes its weights in order.
    let mut positions: HashMap<String, VecDeque<usize>> = HashMap::default();
    for (position, rule) in program.soft_rules().enumerate() {
        positions.entry(squeezed(rule.text())).or_default().push_back(position);
    }
    let mut unmatched = Vec::new();
    for (name, weight) in &given {
        match positions.get_mut(&squeezed(name)).and_then(VecDeque::pop_front) {
            Some(position) => start[position] = *weight,
            None => unmatched.push(name),
        }
    }
    if unmatched.len() == given.len() {
        let remedy = "name the rules as the rule file writes them, or remove train.init";
        return Err(Error::input("none of these weights belongs to a rule of this job", remedy)
            .at(path.display()));
    } else if let Some(first) = unmatched.first() {
        let (file, count) = (path.display(), unmatched.len());
        progress(Event::Warning(&format!(
            "{file}: {count} weight(s) match no rule and are not used, such as `{first}`"
        )));
    }
    Ok(())
}
