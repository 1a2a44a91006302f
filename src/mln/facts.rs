//! A world: its constants and the facts that `.db` files and tables state about them.

use std::path::PathBuf;

use super::program::Program;
use super::schema::{Domain, Schema};

/// The listed atoms of one predicate, each once.
#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    /// Their arguments, end to end.
    pub arguments: Vec<u32>,
    /// `None` for an atom listed as unknown.
    pub truths: Vec<Option<bool>>,
}

#[derive(Clone, Debug)]
pub(crate) struct World {
    /// Its files, for messages.
    pub name: String,
    /// By type.
    pub(super) domains: Vec<Domain>,
    /// By predicate.
    pub(super) facts: Vec<Facts>,
    /// Whether any of its files is a table.
    pub(super) has_tables: bool,
    /// The files that its fact files include.
    pub included: Vec<PathBuf>,
}

impl World {
    pub fn fact_count(&self) -> usize {
        self.facts.iter().map(|facts| facts.truths.len()).sum()
    }

    /// What it says of each listed atom of this predicate.
    pub fn truths(&self, predicate: usize) -> &[Option<bool>] {
        &self.facts[predicate].truths
    }

    /// As in `Friends(Anna,Bob)`.
    pub(super) fn atom_name(&self, schema: &Schema, predicate: usize, constants: &[u32]) -> String {
        let mut name = schema.predicate_name(predicate).to_string();
        for (position, (&constant, &kind)) in
            constants.iter().zip(&schema.predicates[predicate].types).enumerate()
        {
            name.push(if position == 0 { '(' } else { ',' });
            name += self.domains[kind].name(constant as usize);
        }
        name + ")"
    }

    /// The facts listed as true or false, and if asked as unknown, as the text of a `.db` file.
    pub fn to_text(&self, program: &Program, with_unknown: bool) -> String {
        let (schema, mut text) = (&program.schema, String::new());
        for (predicate, facts) in self.facts.iter().enumerate() {
            let declared = &schema.predicates[predicate];
            let tuples = facts.arguments.chunks_exact(declared.types.len()).zip(&facts.truths);
            for (mut constants, truth) in
                tuples.filter(|(_, truth)| with_unknown || truth.is_some())
            {
                text += truth.map_or("?", |truth| if truth { "" } else { "!" });
                if declared.is_function
                    && let Some(&value) = constants.split_off_last()
                {
                    text += self.domains[declared.types[constants.len()]].name(value as usize);
                    text += " = ";
                }
                text += &self.atom_name(schema, predicate, constants);
                text.push('\n');
            }
        }
        text
    }

    /// For each constant of each type, whether a fact names it.
    pub(super) fn constants_in_facts(&self, schema: &Schema) -> Vec<Vec<bool>> {
        let mut used: Vec<_> =
            self.domains.iter().map(|domain| vec![false; domain.len()]).collect();
        for (facts, predicate) in self.facts.iter().zip(schema.predicates.values()) {
            for (&constant, &kind) in facts.arguments.iter().zip(predicate.types.iter().cycle()) {
                used[kind][constant as usize] = true;
            }
        }
        used
    }

    /// Adds the constants that the schema has gained since this world was read.
    pub(super) fn adopt_constants(&mut self, schema: &Schema) {
        for (domain, constants) in self.domains.iter_mut().zip(schema.types.values()) {
            domain.extend(constants.iter());
        }
    }
}
