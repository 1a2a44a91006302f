//! Joins pieces in order, so that names are numbered by first appearance however the text was cut.

use super::builder::{Builder, Purpose, fits, widen};
use crate::crf::corpus::{Corpus, Layer, Vocabulary};
use crate::error::{Error, Result};
use crate::math::Rows;
use crate::memory;
use crate::names::Names;

/// The corpus may take one of this many parts of memory. Its vectors grow by doubling.
const MEMORY_PARTS: u64 = 3;

pub(super) fn merge(
    corpus: &mut Corpus,
    vocabulary: &mut Vocabulary,
    piece: Builder,
) -> Result<()> {
    let Builder { corpus: mut part, vocabulary: mut local, purpose, .. } = piece;
    widen(corpus, vocabulary, part.layers.len());
    widen(&mut part, &mut local, corpus.layers.len());

    let room = memory::limit() / MEMORY_PARTS;
    if (bytes(corpus) + bytes(&part)) as u64 > room {
        return Err(Error::input(
            format!(
                "the data needs more than the {} MB that there is memory for",
                room / 1_000_000
            ),
            "use fewer instances or fewer features, or allow the job more memory",
        ));
    }

    let labels = numbers(&local.labels, &mut vocabulary.labels);
    part.labels.for_each_row_mut(|row| {
        renumber(row, &labels);
        // A piece's own order depends on where it was cut.
        row.sort_unstable();
    });
    append_rows(&mut corpus.labels, part.labels)?;
    corpus.weights.extend(part.weights);
    corpus.doubt = corpus.doubt.take().or(part.doubt);

    for (number, mut layer) in part.layers.into_iter().enumerate() {
        if matches!(purpose, Purpose::Training) {
            let features = numbers(&local.features[number], &mut vocabulary.features[number]);
            layer.features.for_each_row_mut(|row| renumber(row, &features));
        }
        renumber(&mut layer.labels, &labels);
        append_layer(&mut corpus.layers[number], layer)?;
    }
    Ok(())
}

fn bytes(corpus: &Corpus) -> usize {
    let rows = |rows: &Rows<u32>| size_of::<u32>() * (rows.len() + rows.items().len());
    let layer = |Layer { ends, features, values, nodes, labels }: &Layer| {
        let lists = size_of_val(&ends[..]) + size_of_val(&values[..]) + size_of_val(&labels[..]);
        lists + rows(features) + rows(nodes)
    };
    let layers: usize = corpus.layers.iter().map(layer).sum();
    size_of_val(&corpus.weights[..]) + rows(&corpus.labels) + layers
}

/// For each of a piece's names, its number among all.
fn numbers(local: &Names, all: &mut Names) -> Vec<u32> {
    local.iter().map(|name| all.intern(name)).collect()
}

fn renumber(items: &mut [u32], numbers: &[u32]) {
    items.iter_mut().for_each(|item| *item = numbers[*item as usize]);
}

fn append_layer(all: &mut Layer, part: Layer) -> Result<()> {
    let (sites, items) = (all.features.len() as u32, all.features.items().len());
    append_rows(&mut all.features, part.features)?;
    append_rows(&mut all.nodes, part.nodes)?;
    all.ends.extend(part.ends.iter().map(|end| sites + end));
    all.labels.extend(part.labels);
    if !(all.values.is_empty() && part.values.is_empty()) {
        all.values.resize(items, 1.0);
        all.values.extend(part.values);
        all.values.resize(all.features.items().len(), 1.0);
    }
    Ok(())
}

fn append_rows(all: &mut Rows<u32>, part: Rows<u32>) -> Result<()> {
    fits((all.len() + part.len()).max(all.items().len() + part.items().len()))?;
    all.append(part);
    Ok(())
}
