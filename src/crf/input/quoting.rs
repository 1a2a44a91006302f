//! The words of a few instances, read again so that a report can quote them.

use std::path::PathBuf;

use super::builder::{BIAS, Builder, Purpose};
use super::pieces::Piece;
use super::recipe::{Layout, Recipe};
use crate::crf::corpus::NODES;
use crate::error::{Error, Result};

/// Small, since reading stops at the last instance that is wanted.
const PIECE_SIZE: usize = 32 << 10;
/// What people call the feature that holds a token's own word, with `=` or `:` after it.
const WORD_KEYS: [&str; 10] = [
    "w[0]",
    "word[0]",
    "w",
    "word",
    "token",
    "form",
    "text",
    "lower",
    "word.lower",
    "word.lower()",
];
/// A token that has no such feature is known by its first few.
const MOST_FEATURES: usize = 4;

impl Recipe {
    /// The words of each `wanted` instance. Those are counted over all the files, and rise. Fewer
    /// are returned if the files cannot be read again, as a stream cannot.
    pub fn quote(&self, paths: &[PathBuf], wanted: &[usize]) -> Vec<Vec<String>> {
        let mut recipe = self.clone();
        recipe.piece_size = Some(PIECE_SIZE);
        let (mut quotes, mut passed) = (Vec::new(), 0);
        let search = |path: &PathBuf| -> Result<()> {
            let (pieces, layout) = recipe.open(path, Purpose::Training)?;
            let parse = |piece: Piece| {
                Ok((recipe.parse(piece, &layout, Purpose::Training)?, piece.text.to_string()))
            };
            let gather = |(builder, text): (Builder, String)| {
                let end = passed + builder.corpus.len();
                for instance in
                    wanted[quotes.len()..].iter().take_while(|&&instance| instance < end)
                {
                    let nodes = builder.corpus.nodes(instance - passed);
                    quotes.push(nodes.map(|node| word(&builder, &text, node, &layout)).collect());
                }
                passed = end;
                if quotes.len() < wanted.len() { Ok(()) } else { Err(Error::interrupted()) }
            };
            pieces.process(|bytes| layout.boundary(bytes), parse, gather)
        };
        _ = paths
            .iter()
            .take_while(|path| path.is_file() && !wanted.is_empty())
            .try_for_each(search);
        quotes
    }
}

fn word(builder: &Builder, text: &str, node: usize, layout: &Layout) -> String {
    let line = &text[builder.spans[node].clone()];
    let (layer, names) = (&builder.corpus.layers[NODES], &builder.vocabulary.features[NODES]);
    let features = layer.features.span(node).map(|position| {
        (
            names.name(layer.features.items()[position] as usize),
            *layer.values.get(position).unwrap_or(&1.0),
        )
    });
    let valued = |key: &str| {
        features.clone().find_map(|(name, _)| name.strip_prefix(key)?.strip_prefix(['=', ':']))
    };
    let word = match layout {
        Layout::Columns(_) => line.split_whitespace().next(),
        Layout::Conllu { .. } => line.split('\t').nth(1),
        _ => WORD_KEYS.into_iter().find_map(valued),
    };
    let described = || {
        let features = features.clone().filter(|(name, _)| *name != BIAS).take(MOST_FEATURES);
        let written = |(name, value): (&str, f64)| {
            if value == 1.0 { name.into() } else { format!("{name}={value}") }
        };
        Vec::from_iter(features.map(written)).join(" ")
    };
    word.map_or_else(described, String::from)
}
