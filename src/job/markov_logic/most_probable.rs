//! The most probable world of a model, given the evidence.

use super::ids::table;
use super::model::MarkovLogic;
use crate::error::Result;
use crate::infer::Mode;
use crate::job::progress::{Event, Progress};
use crate::job::settings::Inference;
use crate::math::random::Key;
use crate::mln::Labels;
use crate::report::Cell;
use crate::source::Source;

/// The values of the query atoms that the evidence leaves unknown, in the most probable world found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MostProbable {
    /// Each atom, as in `Cancer(Anna)`, with its value.
    pub atoms: Vec<(String, bool)>,
    /// For a model that maps tables: `predicate`, then the columns that the ids came from.
    pub id_columns: Vec<String>,
    /// For such a model, each atom's cells in those columns.
    pub ids: Vec<Vec<String>>,
    /// True if no world is more probable. False if local search was used: no change of one atom or
    /// one block then gives a more probable world, but a larger change may.
    pub exact: bool,
}

impl MostProbable {
    /// The table of [`Prediction::to_csv`](crate::Prediction::to_csv), with a probability of 1 or 0
    /// and no standard error.
    pub fn to_csv(&self) -> String {
        let rows = self.atoms.iter().map(|(atom, value)| {
            [Cell::Text(atom), Cell::Count(usize::from(*value)), Cell::Number(None)]
        });
        table(rows, &self.id_columns, &self.ids)
    }
}

impl MarkovLogic {
    /// The most probable joint values of the atoms that [`predict`](Self::predict) gives
    /// probabilities for. They satisfy every hard rule. Hidden atoms are maximised over with the
    /// rest, and left out of the result.
    ///
    /// Components that `predict` would sample get a local search, whose effort is proportional to
    /// [`Inference::samples`].
    pub fn most_probable(
        &self,
        evidence: &[Source],
        inference: &Inference,
        progress: Progress,
    ) -> Result<MostProbable> {
        let grounded = self.ground(&[evidence], Labels::Evidence, false, progress)?;
        let (network, names) = (&grounded.grounding.network, grounded.names());
        let (Inference { method, samples, seed }, count) = (*inference, network.atom_count);
        progress(Event::Stage(&format!("finding the most probable world of {count} atoms")));
        let Mode { world, searched_atoms } =
            Mode::find(network, &grounded.weights, method, samples, Key::new(seed))
                .map_err(|obstacle| names.obstacle(&obstacle))?;
        progress(Event::Stage(&match searched_atoms {
            0 => "the result is exact".into(),
            _ => format!(
                "local search set {searched_atoms} of {count} atoms, so a more probable world may exist"
            ),
        }));
        let atoms = self.query_values(names, &world, progress);
        let (id_columns, ids) = self.query_ids(names);
        Ok(MostProbable { atoms, id_columns, ids, exact: searched_atoms == 0 })
    }
}
