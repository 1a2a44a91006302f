//! A CRF's starting weights, from a table or another model.

use std::path::Path;

use super::model::Crf;
use crate::crf::NamedWeight;
use crate::error::{Error, Result};
use crate::job::model_file::{self, Stored};
use crate::report::read_weights;
use crate::source::Source;

/// Appends the weights of a table or a model.
pub(super) fn read_init(path: &Path, given: &mut Vec<NamedWeight>) -> Result<()> {
    if model_file::is_table(path) {
        let rows = read_weights(&Source::read(path)?, "feature")?;
        given.extend(rows.into_iter().map(|(feature, labels, value)| NamedWeight {
            feature,
            labels,
            value,
        }));
        return Ok(());
    }
    let (name, bytes) = model_file::read(path)?;
    let Crf(other) = if model_file::is_crfsuite(&bytes) {
        Crf::from_crfsuite(&bytes, &name)?
    } else if let Stored::Crf(stored) = model_file::decode(&bytes, &name)? {
        Crf::restore(*stored, &name)?
    } else {
        let remedy = "start from a CRF, or remove train.init";
        return Err(Error::input("this model is a Markov logic network", remedy).at(name));
    };
    for piece in other.pieces() {
        other.list(&piece, |position, feature, labels| {
            let labels = labels.iter().map(|&label| label.into()).collect();
            given.push(NamedWeight {
                feature: feature.into(),
                labels,
                value: other.weights[position],
            });
        });
    }
    Ok(())
}
