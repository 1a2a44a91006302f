//! A job's inputs, read and checked.

use std::path::PathBuf;

use super::init::apply_init;
use super::model::MarkovLogic;
use crate::error::{Error, Result};
use crate::infer::Engine;
use crate::job::file_names;
use crate::job::folder;
use crate::job::model_file::StoredNetwork;
use crate::job::progress::{Event, Progress};
use crate::job::settings::{Job, RuleSettings};
use crate::mln::{
    Grounding, Labels, Mapping, Naming, Program, Reading, Role, Roles, Scope, Semantics, Targets,
    World, near_misses, stray_constants,
};
use crate::optim::Anchor;
use crate::source::Source;

pub(super) struct Problem<'a> {
    pub job: &'a Job,
    pub program: Program,
    pub roles: Roles,
    mapping: &'a Mapping,
    pub worlds: Vec<World>,
    pub semantics: Semantics,
    /// The files that `#include` names.
    pub included: Vec<PathBuf>,
    /// The starting weights.
    pub start: Vec<f64>,
    /// Whether those were given, so that training looks for no better ones to start from.
    pub has_start: bool,
    pub anchor: Anchor,
}

fn read_sources(worlds: &[Vec<PathBuf>]) -> Result<Vec<Vec<Source>>> {
    worlds.iter().map(|files| files.iter().map(Source::read).collect()).collect()
}

impl<'a> Problem<'a> {
    pub fn read(job: &'a Job, settings: &'a RuleSettings, progress: Progress) -> Result<Self> {
        Self::on_worlds(job, settings, &job.train, progress)
    }

    /// With these training worlds in place of the job's.
    pub fn on_worlds(
        job: &'a Job,
        settings: &'a RuleSettings,
        train: &[Vec<PathBuf>],
        progress: Progress,
    ) -> Result<Self> {
        progress(Event::Stage("reading"));
        let rules: Vec<Source> = settings.rules.iter().map(Source::read).collect::<Result<_>>()?;
        Self::new(job, settings, &rules, &read_sources(train)?, progress)
    }

    /// With these rules and training worlds in place of the job's.
    pub fn new(
        job: &'a Job,
        settings: &'a RuleSettings,
        rules: &[Source],
        train: &[Vec<Source>],
        progress: Progress,
    ) -> Result<Self> {
        let mut program = Program::new(rules)?;

        let (roles, semantics) = (roles(&program, settings)?, settings.semantics);
        if settings.unit_rules {
            program.add_unit_rules(&roles, semantics == Semantics::Alchemy)?;
        }
        let mapping = &settings.mapping;
        for (columns, origin) in mapping.columns.iter().zip(&settings.mapping_origins) {
            columns.check(&program, |cause, remedy| origin.error(cause, remedy))?;
        }
        let reading = Reading { mapping, roles: &roles, needs_labels: true };
        let mut worlds = World::read_all(&program, reading, train)?;

        let mut included = program.included().to_vec();
        included.extend(worlds.iter().flat_map(|world| world.included.iter().cloned()));
        included.sort_unstable();
        included.dedup();
        folder::protect_inputs(&job.output, &folder::RUN_FILES, included.iter())?;
        // These come before templates name every constant.
        let mut warnings = stray_constants(&program, &worlds, false);
        for world in worlds.iter().filter(|_| !mapping.is_empty()) {
            // A table left out of a world is easily missed.
            warnings.extend(
                near_misses(&program, world)
                    .into_iter()
                    .chain(roles.absent_evidence(&program, world)),
            );
        }
        program.expand_templates(&mut worlds)?;
        if semantics == Semantics::Alchemy {
            warnings.extend(program.split_into_clauses()?);
        }
        if program.soft_rules().next().is_none() {
            let remedy = "add a rule without a full stop, or set model.unit_rules = true";
            return Err(Error::input("there are no weights to learn", remedy).at(rules[0].name()));
        }
        warnings.extend(roles.drop_hidden_facts(&program, &mut worlds));
        warnings.extend(one_sided_labels(&program, &roles, &worlds));
        warnings.iter().for_each(|warning| progress(Event::Warning(warning)));

        let mut start: Vec<f64> =
            program.soft_rules().map(|rule| rule.weight().unwrap_or(0.0)).collect();
        for path in &job.init {
            apply_init(path, &program, &mut start, progress)?;
        }
        let anchor = anchor(&program, semantics);
        anchor.fixed.iter().for_each(|&weight| start[weight] = anchor.centre[weight]);
        let has_start = !job.init.is_empty();
        Ok(Self {
            job,
            program,
            roles,
            mapping,
            worlds,
            semantics,
            included,
            start,
            has_start,
            anchor,
        })
    }

    pub fn rule_names(&self) -> Vec<String> {
        self.program.soft_rules().map(|rule| rule.text().into()).collect()
    }

    /// The names of the predicates with this role.
    pub fn names(&self, role: Role) -> Vec<String> {
        self.roles.names(&self.program, role).into_iter().map(String::from).collect()
    }

    pub fn stored(&self, weights: &[f64]) -> Result<StoredNetwork> {
        StoredNetwork::new(&self.program, &self.roles, self.mapping, weights)
    }

    /// The model with these weights, read back as a stored one is.
    pub fn model(&self, weights: &[f64]) -> Result<MarkovLogic> {
        let name = self.job.output.join(file_names::RULES);
        MarkovLogic::restore(self.stored(weights)?, &name.display().to_string(), None)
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
        let names = Naming { program: &self.program, worlds: &worlds, grounding: &grounding };
        Engine::check(&grounding.network).map_err(|obstacle| names.obstacle(&obstacle))?;
        if let Some(world) =
            worlds.first().filter(|_| grounding.query_atoms(&self.roles).next().is_none())
        {
            return Err(no_query_atoms(world, self.roles.targets));
        }
        Ok(sources)
    }
}

/// A written weight is the centre of the penalty if it is fixed, and under Alchemy's semantics.
fn anchor(program: &Program, semantics: Semantics) -> Anchor {
    let mut anchor = Anchor { centre: Vec::new(), fixed: Vec::new() };
    for (weight, rule) in program.soft_rules().enumerate() {
        anchor.fixed.extend(rule.is_fixed().then_some(weight));
        let written = rule.weight().filter(|_| rule.is_fixed() || semantics == Semantics::Alchemy);
        anchor.centre.push(written.unwrap_or(0.0));
    }
    anchor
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

pub(super) fn no_query_atoms(world: &World, targets: Targets) -> Error {
    let remedy = match targets {
        Targets::All => {
            "add facts, or declare the constants in the rules, as in `person = {Anna, Bob}`"
        }
        Targets::Listed => "list some as true or false, or set model.targets = \"all\"",
    };
    Error::input("the query predicates have no ground atoms here", remedy).at(&world.name)
}
