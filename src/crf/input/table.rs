//! CSV input written back with columns for its predictions, as text that no spreadsheet runs.

use std::fmt::Write;

use foldhash::HashMap;

use super::header::Header;
use super::writers::Annotated;
use crate::delimited::{cells, number, unquoted};
use crate::error::{Error, Result};
use crate::report::starts_a_formula;
use crate::source::folded;

/// The output's columns, which are its first file's, and where one file has them.
#[derive(Default)]
pub(super) struct Columns {
    separator: u8,
    names: Vec<String>,
    sources: Vec<Option<usize>>,
}

impl Columns {
    /// A file's own columns, or its places for the `first` file's.
    pub fn new(header: &Header, first: Option<&Self>) -> Result<Self> {
        let (separator, names) = first
            .map_or((header.separator, &header.names), |first| (first.separator, &first.names));
        // Names are matched as they are spelt, and then in any letter case; repeated ones in order.
        let (mut sources, mut is_placed) =
            (vec![None; names.len()], vec![false; header.names.len()]);
        for key in [str::to_string, folded] {
            let mut spare = HashMap::<String, Vec<usize>>::default();
            for column in (0..is_placed.len()).rev().filter(|&column| !is_placed[column]) {
                spare.entry(key(&header.names[column])).or_default().push(column);
            }
            for (source, name) in
                sources.iter_mut().zip(names).filter(|(source, _)| source.is_none())
            {
                *source = spare.get_mut(&key(name)).and_then(Vec::pop);
                source.iter().for_each(|&column| is_placed[column] = true);
            }
        }
        // A last column with no name is the trace of a trailing separator.
        let width =
            header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if let Some(column) = (0..width).find(|&column| !is_placed[column]) {
            return Err(Error::input(
                format!(
                    "column {} (`{}`) has no place under the header of the first table",
                    column + 1,
                    header.names[column]
                ),
                "give the table with the most columns first, or label this one by itself",
            ));
        }
        Ok(Self { separator, names: names.clone(), sources })
    }
}

impl Annotated<'_> {
    pub fn csv(&self, header: &Header, columns: &Columns, with_header: bool) -> String {
        let mut table = Table { text: String::new(), separator: columns.separator };
        if with_header && !columns.names.is_empty() {
            self.csv_header(&columns.names, &mut table);
        }
        let mut row = Vec::new();
        for instance in 0..self.corpus.len() {
            for (rank, labels) in self.labellings(instance) {
                let is_explained = self.is_predicted(instance, labels);
                for (node, &label) in self.corpus.nodes(instance).zip(labels) {
                    row.clear();
                    row.extend(cells(self.line(node), header.separator));
                    for source in &columns.sources {
                        let cell = source.and_then(|column| row.get(column));
                        table.cell(&unquoted(cell.unwrap_or(&"")));
                    }
                    table.cell(self.name(label));
                    if let Some((rank, probability)) = rank {
                        table.cell(&rank.to_string());
                        table.number(probability);
                    }
                    self.marginals(node).for_each(|(_, probability)| table.number(probability));
                    let mut items = self.explanation(node).filter(|_| is_explained);
                    for _ in 0..self.explanation_length() {
                        match items.next() {
                            Some((name, value)) => {
                                table.cell(name);
                                table.number(value);
                            }
                            None => (0..2).for_each(|_| table.cell("")),
                        }
                    }
                    table.end_row();
                }
            }
        }
        table.text
    }

    fn csv_header(&self, names: &[String], table: &mut Table) {
        let mut added = vec!["predicted".to_string()];
        if !self.predictions.ranked.is_empty() {
            added.extend(["rank".into(), "probability".into()]);
        }
        added.extend(self.marginals(0).map(|(label, _)| format!("p({label})")));
        added.extend((0..self.explanation_length()).flat_map(|rank| match rank {
            0 => ["runner_up".into(), "margin".into()],
            _ => [format!("reason_{rank}"), format!("contribution_{rank}")],
        }));
        names.iter().for_each(|name| table.cell(name));
        for mut name in added {
            while names.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                name.push('_');
            }
            table.cell(&name);
        }
        table.end_row();
    }
}

struct Table {
    text: String,
    separator: u8,
}

impl Table {
    /// Text that a spreadsheet would run gets an apostrophe. A signed number stays a number.
    fn cell(&mut self, text: &str) {
        let runs = starts_a_formula(text) && number(text, b';').is_none();
        let guard = if runs { "'" } else { "" };
        if text.bytes().any(|byte| byte == self.separator || b"\"\r\n,;\t".contains(&byte)) {
            self.text.extend(["\"", guard, &text.replace('"', "\"\""), "\""]);
        } else {
            self.text.extend([guard, text]);
        }
        self.text.push(self.separator.into());
    }

    fn number(&mut self, number: f64) {
        _ = write!(self.text, "{number:?}{}", char::from(self.separator));
    }

    fn end_row(&mut self) {
        self.text.pop();
        self.text.push('\n');
    }
}
