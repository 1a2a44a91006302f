//! Using a model: probabilities, scores, expected counts and sampled worlds.

use std::time::{Duration, Instant};

use super::ids::{id_columns, table};
use super::model::MarkovLogic;
use crate::error::{Error, Result};
use crate::infer::{Diagnostics, Effort, Engine, Estimate, Layout};
use crate::job::progress::{Event, Progress, report_chains};
use crate::job::settings::Inference;
use crate::math::linear::dot;
use crate::math::random::Key;
use crate::memory;
use crate::mln::{
    Grounding, Labels, Naming, Program, Reading, Scope, Semantics, World, near_misses,
    stray_constants,
};
use crate::report::{AtomScores, Cell, Ranking};
use crate::source::Source;

/// The probabilities of the query atoms that the evidence leaves unknown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction {
    /// Each atom, as in `Cancer(Anna)`, with its probability.
    pub atoms: Vec<(String, Estimate)>,
    /// For a model that maps tables: `predicate`, then the columns that the ids came from.
    pub id_columns: Vec<String>,
    /// For such a model, each atom's cells in those columns.
    pub ids: Vec<Vec<String>>,
    /// The ground network, and how it was solved.
    pub layout: Layout,
    /// False if the chains had not mixed, so that the errors may be larger than stated.
    pub converged: bool,
    /// How the chains fared, if there were any.
    pub sampling: Option<Diagnostics>,
    /// Single-atom Gibbs updates, over all chains and including burn-in.
    pub updates: u64,
    /// MC-SAT moves tried, each from one atom, counted in the same way.
    pub moves: u64,
    /// The time that inference took, after reading and grounding.
    pub inference_time: Duration,
}

impl Prediction {
    /// The table `atom,probability,standard_error`, then any [`id_columns`](Self::id_columns).
    pub fn to_csv(&self) -> String {
        table(self.rows(), &self.id_columns, &self.ids)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = [Cell<'_>; 3]> {
        self.atoms.iter().map(|(atom, estimate)| {
            [Cell::Text(atom), estimate.probability.into(), estimate.standard_error.into()]
        })
    }
}

/// The partition function and the expected counts, given some evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expectations {
    /// `log Z`: the log of the sum of `exp(sum of w_i n_i)` over the worlds that agree with the
    /// evidence. Known only if nothing was sampled.
    pub log_partition: Option<f64>,
    /// `E[n_i]`, the expected true groundings of each soft rule.
    pub counts: Vec<f64>,
    /// The standard error of each count. Zero where it is exact.
    pub standard_errors: Vec<f64>,
    /// How the chains fared, if there were any.
    pub sampling: Option<Diagnostics>,
}

/// A model grounded on some worlds.
pub(super) struct Grounded {
    program: Program,
    worlds: Vec<World>,
    pub weights: Vec<f64>,
    pub grounding: Grounding,
}

impl Grounded {
    pub fn names(&self) -> Naming<'_> {
        Naming { program: &self.program, worlds: &self.worlds, grounding: &self.grounding }
    }

    /// Moves the network into an engine.
    fn engine(&mut self, inference: &Inference) -> Result<Engine> {
        let network = std::mem::take(&mut self.grounding.network);
        Engine::new(network, inference.method, Key::new(inference.seed))
            .map_err(|obstacle| self.names().obstacle(&obstacle))
    }

    fn marginals(
        &self,
        engine: &mut Engine,
        inference: &Inference,
        progress: Progress,
    ) -> Result<(Vec<Estimate>, Option<Diagnostics>)> {
        let method = engine.layout(&self.weights).method();
        progress(Event::Stage(&format!(
            "inferring {} atoms by {method}",
            self.grounding.observed.len()
        )));
        let (estimates, diagnostics) =
            engine.marginals(&self.weights, inference.samples, &|share| {
                progress(Event::Sampled(share))
            });
        Ok((estimates, judge(diagnostics, progress)?))
    }
}

/// Reports how any chains fared. It warns if they did not mix, and fails if the method never could.
pub(super) fn judge(
    diagnostics: Option<Diagnostics>,
    progress: Progress,
) -> Result<Option<Diagnostics>> {
    if diagnostics.is_some_and(|found| found.is_trapped) {
        let cause = "Gibbs sampling alone cannot cross this model's hard or heavy rules: its chains stay apart";
        return Err(Error::input(cause, "use the method `auto` or `mc-sat`"));
    }
    report_chains(diagnostics, progress);
    Ok(diagnostics)
}

impl MarkovLogic {
    /// `counted` also counts the groundings that the evidence settles.
    pub(super) fn ground(
        &self,
        worlds: &[&[Source]],
        labels: Labels,
        counted: bool,
        progress: Progress,
    ) -> Result<Grounded> {
        progress(Event::Stage("grounding"));
        let mut program = self.program.clone();
        let reading = Reading {
            mapping: &self.mapping,
            roles: &self.roles,
            needs_labels: labels == Labels::Hidden,
        };
        let mut worlds = World::read_all(&program, reading, worlds)?;
        let mut warnings = stray_constants(&program, &worlds, true);
        program.expand_templates(&mut worlds)?;
        if self.semantics == Semantics::Alchemy {
            warnings.extend(program.split_into_clauses()?);
        }
        let mut roles = self.roles.clone();
        warnings.extend(roles.drop_hidden_facts(&program, &mut worlds));
        if let (Labels::Evidence, [world]) = (labels, &mut worlds[..]) {
            warnings.extend(roles.choose_targets(world));
        }
        warnings.extend(worlds.iter().filter_map(|world| roles.absent_evidence(&program, world)));
        if !self.mapping.is_empty() {
            warnings.extend(worlds.iter().filter_map(|world| near_misses(&self.program, world)));
        }
        warnings.iter().for_each(|warning| progress(Event::Warning(warning)));
        let weights: Vec<f64> =
            program.soft_rules().map(|rule| rule.weight().unwrap_or_default()).collect();
        let scope = if counted { Scope::Counted } else { Scope::Weighted(&weights) };
        let grounding = Grounding::new(&program, &worlds, &roles, labels, scope)?;
        Ok(Grounded { program, worlds, weights, grounding })
    }

    /// Each unknown query atom's name, with its entry in `values`. It warns if there are none.
    pub(super) fn query_values<T: Copy>(
        &self,
        names: Naming,
        values: &[T],
        progress: Progress,
    ) -> Vec<(String, T)> {
        let atoms = names.grounding.query_atoms(&self.roles);
        let atoms: Vec<_> = atoms.map(|atom| (names.atom(atom), values[atom])).collect();
        if atoms.is_empty() {
            progress(Event::Warning(
                "there is nothing to predict: the input lists every query atom, or names no constants for them",
            ));
        }
        atoms
    }

    /// The id columns and each such atom's cells in them, if the model maps tables.
    pub(super) fn query_ids(&self, names: Naming) -> (Vec<String>, Vec<Vec<String>>) {
        if self.mapping.is_empty() {
            return Default::default();
        }
        id_columns(names, &self.mapping, &self.roles)
    }

    /// Grounds the model on the evidence, and reports the network's size without solving it.
    pub fn layout(&self, evidence: &[Source], inference: &Inference) -> Result<Layout> {
        let mut grounded = self.ground(&[evidence], Labels::Evidence, false, &|_| {})?;
        Ok(grounded.engine(inference)?.layout(&grounded.weights))
    }

    /// The probability of each query atom that the evidence leaves unknown. The files form one world.
    ///
    /// With [listed](crate::Targets::Listed) targets, these are the query atoms listed with `?`;
    /// failing those, all that are listed, with their labels hidden; failing those, every atom.
    pub fn predict(
        &self,
        evidence: &[Source],
        inference: &Inference,
        progress: Progress,
    ) -> Result<Prediction> {
        let mut grounded = self.ground(&[evidence], Labels::Evidence, false, progress)?;
        Ok(self.solve(&mut grounded, inference, progress)?.0)
    }

    /// The prediction, and the estimate of every unknown atom, hidden ones included.
    pub(super) fn solve(
        &self,
        grounded: &mut Grounded,
        inference: &Inference,
        progress: Progress,
    ) -> Result<(Prediction, Vec<Estimate>)> {
        let mut engine = grounded.engine(inference)?;
        let started = Instant::now();
        let (estimates, sampling) = grounded.marginals(&mut engine, inference, progress)?;
        let inference_time = started.elapsed();
        let (layout, names) = (engine.layout(&grounded.weights), grounded.names());
        let atoms = self.query_values(names, &estimates, progress);
        let (id_columns, ids) = self.query_ids(names);
        let prediction = Prediction {
            atoms,
            id_columns,
            ids,
            layout,
            converged: sampling.is_none_or(|found| found.converged),
            sampling,
            updates: engine.labour().updates,
            moves: engine.labour().moves,
            inference_time,
        };
        Ok((prediction, estimates))
    }

    /// Scores the model on labelled worlds, each of one or more files. Their query atoms are hidden
    /// while they are predicted. One that is not listed is false, and one listed with `?` is skipped.
    pub fn evaluate(
        &self,
        worlds: &[Vec<Source>],
        inference: &Inference,
        progress: Progress,
    ) -> Result<AtomScores> {
        Ok(self.rank(worlds, inference, progress)?.0)
    }

    /// The scores, and the atoms behind them.
    pub(super) fn rank(
        &self,
        worlds: &[Vec<Source>],
        inference: &Inference,
        progress: Progress,
    ) -> Result<(AtomScores, Ranking)> {
        let worlds: Vec<&[Source]> = worlds.iter().map(Vec::as_slice).collect();
        let mut grounded = self.ground(&worlds, Labels::Hidden, false, progress)?;
        let mut engine = grounded.engine(inference)?;
        let (estimates, sampling) = grounded.marginals(&mut engine, inference, progress)?;
        let labelled =
            |atom: usize| Some((estimates[atom].probability, grounded.grounding.observed[atom]?));
        let pairs: Vec<_> =
            grounded.grounding.query_atoms(&self.roles).filter_map(labelled).collect();
        let files = || {
            grounded.worlds.iter().map(|world| world.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        if pairs.is_empty() {
            return Err(Error::input(
                "there are no query atoms to score",
                "give a fact file with the evidence and the true query atoms",
            )
            .at(files()));
        }
        let ranking = Ranking::new(pairs);
        let scores = AtomScores { sampling, ..AtomScores::new(&ranking) };
        if scores.true_atoms == 0 {
            progress(Event::Warning(&format!(
                "no query atom is true in {}; a world to score must hold its labels",
                files()
            )));
        }
        Ok((scores, ranking))
    }

    /// `log Z` and each soft rule's expected number of true groundings, given the evidence.
    pub fn expectations(
        &self,
        evidence: &[Source],
        inference: &Inference,
        progress: Progress,
    ) -> Result<Expectations> {
        let mut grounded = self.ground(&[evidence], Labels::Evidence, true, progress)?;
        let mut engine = grounded.engine(inference)?;
        let Grounded { weights, grounding, program, .. } = grounded;
        let moments = engine.moments(&weights, Effort::Samples(inference.samples), None);
        let offsets = grounding.offsets(&program);
        let sampling = judge(moments.diagnostics, progress)?;
        Ok(Expectations {
            log_partition: moments.log_partition.map(|log_sum| log_sum + dot(&weights, &offsets)),
            counts: offsets
                .iter()
                .zip(&moments.means)
                .map(|(offset, violated)| offset - violated)
                .collect(),
            standard_errors: moments.standard_errors,
            sampling,
        })
    }

    /// Draws independent worlds given the evidence, each as the text of a `.db` file. A file holds
    /// the evidence and every atom that was drawn, true or false.
    pub fn sample(
        &self,
        evidence: &[Source],
        count: usize,
        inference: &Inference,
        progress: Progress,
    ) -> Result<impl Iterator<Item = String> + use<>> {
        let mut grounded = self.ground(&[evidence], Labels::Evidence, false, progress)?;
        let mut engine = grounded.engine(inference)?;
        let atom_count = grounded.grounding.observed.len();
        if atom_count == 0 {
            let remedy = "give a fact file that names some constants, or declare them in the rules, as in `person = {Anna, Bob}`";
            return Err(Error::input("there are no unknown atoms to draw", remedy));
        }
        // An exact draw takes 24 bytes while it is made, and a world 24 bytes besides its atoms.
        if 25.0 * count as f64 * (atom_count + 1) as f64 > memory::limit() as f64 {
            let cause = format!("{count} worlds of {atom_count} atoms do not fit in memory");
            return Err(Error::input(cause, "draw fewer at a time, with another --seed each time"));
        }
        progress(Event::Stage("drawing worlds"));
        let (worlds, diagnostics) = engine.draw(&grounded.weights, count);
        judge(diagnostics, progress)?;
        let facts = grounded.worlds[0].to_text(&grounded.program, false);
        let atoms: Vec<String> = (0..atom_count).map(|atom| grounded.names().atom(atom)).collect();
        Ok(worlds.into_iter().map(move |world| {
            let drawn = atoms
                .iter()
                .zip(world)
                .flat_map(|(atom, truth)| [if truth { "" } else { "!" }, atom, "\n"]);
            [facts.as_str()].into_iter().chain(drawn).collect()
        }))
    }
}
