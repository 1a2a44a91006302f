//! Which columns of which tables make the atoms of which predicates.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::mln::program::Program;

/// How each row of a table states one atom. Model files hold it: change no field.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Columns {
    pub table: String,
    pub predicate: String,
    pub arguments: Vec<String>,
    /// Without one, every row's atom is true.
    pub truth: Option<String>,
}

/// Model files hold it: change no field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Mapping {
    pub columns: Vec<Columns>,
    /// Whether every file but a `.db` file must be a table.
    pub is_default_format: bool,
}

impl Columns {
    /// Checks them against the predicate's declaration. `fail` places a cause and a remedy.
    pub fn check(&self, program: &Program, fail: impl Fn(String, String) -> Error) -> Result<()> {
        let (schema, name) = (&program.schema, &self.predicate);
        let Some((number, _, predicate)) = schema.predicates.get_full(name) else {
            return Err(fail(
                format!("unknown predicate `{name}`"),
                schema.remedy_for_unknown(name),
            ));
        };
        let (wanted, given) = (predicate.types.len(), self.arguments.len());
        if predicate.is_function && (wanted != given || self.truth.is_some()) {
            let remedy =
                format!("list {wanted} columns: those of its arguments, then that of its value");
            return Err(fail(format!("`{name}` is a function"), remedy));
        } else if wanted == given {
            return Ok(());
        }
        Err(fail(
            format!("`{name}` takes {wanted} argument(s), but has {given} column(s) here"),
            format!(
                "match its declaration, `{}` at {}; a column of yes and no goes in {{ arguments = [...], truth = \"column\" }}",
                schema.declaration(number),
                predicate.place
            ),
        ))
    }
}

impl Mapping {
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// The tables' names, each once.
    pub fn tables(&self) -> Vec<&str> {
        let names = self.columns.iter().map(|columns| columns.table.as_str());
        indexmap::IndexSet::<_>::from_iter(names).into_iter().collect()
    }

    pub fn of_table(&self, table: &str) -> impl Iterator<Item = &Columns> {
        self.columns.iter().filter(move |columns| columns.table == table)
    }

    /// A distinct name for each argument of a predicate: its column's, where a table has one.
    pub fn argument_names(&self, predicate: &str, arity: usize) -> Vec<String> {
        let found = self.columns.iter().find(|columns| columns.predicate == predicate);
        let given = found.map_or(&[][..], |columns| &columns.arguments);
        let name = |at: usize| match given.get(at) {
            Some(name) if !given[..at].contains(name) => name.clone(),
            _ => format!("argument_{}", at + 1),
        };
        (0..arity).map(name).collect()
    }
}
