//! CoNLL-U, the format of Universal Dependencies: ten columns between tabs.

use super::builder::Builder;
use super::columns::Sentence;
use super::pieces::{Piece, is_blank};
use super::template::Template;
use crate::error::{Error, Result};

pub(super) const COLUMNS: [&str; 10] =
    ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"];
const FORM: usize = 1;
const UPOS: usize = 3;
pub(super) const MISC: usize = 9;

pub(super) fn label_column(name: Option<&str>) -> Result<usize> {
    let Some(name) = name else { return Ok(UPOS) };
    let column = COLUMNS.iter().position(|column| column.eq_ignore_ascii_case(name));
    column.filter(|&column| column > FORM).ok_or_else(|| {
        Error::input(
            format!("`{name}` is not a CoNLL-U column that can be predicted"),
            format!("set `label` to one of {}", COLUMNS[FORM + 1..].join(", ")),
        )
    })
}

/// With `only_form`, features see the word as column 0 and nothing else.
pub(super) fn parse(
    piece: Piece,
    label: usize,
    only_form: bool,
    template: Option<&Template>,
    builder: &mut Builder,
) -> Result<()> {
    let (mut sentence, mut cells) = (Sentence::new(piece, template), Vec::new());
    for line in piece.lines().filter(|line| !line.starts_with('#')) {
        if is_blank(line) {
            sentence.end(builder)?;
            continue;
        }
        cells.clear();
        cells.extend(line.trim_end().split('\t').map(str::trim_ascii));
        if cells.len() != COLUMNS.len() {
            return Err(piece.error(
                line,
                format!("this line has {} column(s), but CoNLL-U has 10", cells.len()),
                "put tabs between the columns, and `_` in an empty one",
            ));
        }
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        if !cells[0].split(['-', '.']).all(is_number) {
            let remedy = "start the line with the word's number, or a comment with `#`";
            return Err(piece.error(line, format!("`{}` is not a word's ID", cells[0]), remedy));
        }
        // Ranges (1-2) and empty nodes (8.1) are not words.
        if is_number(cells[0]) {
            sentence.cells.extend(if only_form { &cells[FORM..=FORM] } else { &cells });
            sentence.tokens.push((
                line,
                Some(cells[label].trim()).filter(|label| !matches!(*label, "_" | "")),
            ));
        }
    }
    sentence.end(builder)
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;

    const TEXT: &str = "# text = don't\n1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tdo\tLEMMA\tAUX\tVB\t_\t0\troot\t_\t_\n\
        1.1\tgo\t_\tVERB\t_\t_\t_\t_\t_\t_\n2\tn't\tnot\t_\tRB\t_\t1\tadvmod\t_\t_\n\n";

    #[test]
    fn only_words_are_tokens() {
        let recipe = templated(Format::Conllu, "U:%x[0,1]/%x[0,4]").unwrap();
        assert_eq!(read(recipe.clone(), TEXT), ["AUX: U:do/VB; : U:n't/RB"]);
        refused(recipe, "# a\n1 do do AUX\n", &["data:2:", "tabs"]);
    }

    #[test]
    fn no_label_leaks_into_the_features() {
        let recipe = Recipe::new(
            Kind::Chain,
            Format::Conllu,
            None,
            Some("xpos".into()),
            None,
            Categorical::None,
        );
        let sentence = read(recipe.unwrap(), TEXT).remove(0);
        assert!(sentence.starts_with("VB: bias") && sentence.contains("word[0]=do"));
        assert!(!["AUX", "LEMMA", "root"].iter().any(|cell| sentence.contains(cell)));
        assert!(templated(Format::Conllu, "U:%x[0,3]").is_err());
    }
}
