//! A program: the declarations and rules of one or more rule files.

mod declarations;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::clauses;
use super::facts::World;
use super::include::Includes;
use super::roles::Roles;
use super::rule::{Rule, Written};
use super::schema::Schema;
use super::syntax::{self, Formula, Statement, Strength};
use super::templates;
use crate::error::Result;
use crate::source::{Source, has_inner_extension};

/// A rule's statement, which templates and clauses may since have replaced.
#[derive(Clone, Debug)]
struct Original {
    /// All the text between the statement before and this one, with includes put in.
    preface: String,
    text: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub(super) schema: Schema,
    /// In the files' order. The soft ones, in that order, own the weights.
    pub rules: Vec<Rule>,
    /// Fact files that hold in every world.
    pub facts: Vec<Source>,
    originals: Vec<Original>,
    /// The text after the last rule.
    tail: String,
    includes: Includes,
    /// For each type that has a list of constants, whether each of its first constants is in it.
    declared: HashMap<usize, Vec<bool>>,
    declared_count: u64,
}

impl Program {
    pub fn new(files: &[Source]) -> Result<Self> {
        let mut program = Self::default();
        files.iter().try_for_each(|source| program.read(source))?;
        program.reject_misspelt_unit_rules()?;
        Ok(program)
    }

    fn read(&mut self, source: &Source) -> Result<()> {
        self.includes.enter(source);
        let mut copied = 0;
        for statement in syntax::parse(source)? {
            match statement {
                Statement::Domain { name, members, offset } => {
                    self.add_constants(&name, members, source, offset)?
                }
                Statement::Function { result, signature } => {
                    self.declare(signature, Some(&result), source)?
                }
                Statement::Include { path, span } => {
                    self.tail += &source.text()[copied..span.start];
                    copied = span.end;
                    match self.includes.open(source, span.start, &path, &["mln", "db"])? {
                        Some(facts) if has_inner_extension(Path::new(facts.name()), "db") => {
                            self.facts.push(facts)
                        }
                        Some(rules) => self.read(&rules)?,
                        None => {}
                    }
                }
                Statement::Rule {
                    strength: Strength::Unweighted,
                    formula: Formula::Atom(atom),
                    ..
                } if self.is_declaration(&atom) => self.declare(atom, None, source)?,
                Statement::Rule { strength, formula, text, span } => {
                    let preface =
                        std::mem::take(&mut self.tail) + &source.text()[copied..span.start];
                    copied = span.end;
                    let (text, statement) =
                        (one_line(&source.text()[text], &formula), self.originals.len());
                    self.originals.push(Original { preface, text: text.clone() });
                    let written = Written {
                        source: source.clone(),
                        offset: span.start,
                        statement,
                        text,
                        strength,
                        formula,
                    };
                    self.rules.push(Rule::compile(written, &mut self.schema)?);
                }
            }
        }
        self.tail += &source.text()[copied..];
        if !self.tail.ends_with('\n') {
            self.tail.push('\n');
        }
        self.includes.leave();
        Ok(())
    }

    pub fn soft_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.is_hard())
    }

    /// The files that its `#include`s name.
    pub fn included(&self) -> &[PathBuf] {
        &self.includes.named
    }

    /// The formula as it was written, of which this rule may be a copy or a clause.
    pub fn statement_text(&self, rule: &Rule) -> &str {
        &self.originals[rule.statement()].text
    }

    pub(super) fn has_declared_constants(&self, kind: usize) -> bool {
        self.declared.contains_key(&kind)
    }

    /// Whether only rules name this constant of the schema.
    pub(super) fn is_undeclared(&self, kind: usize, constant: u32) -> bool {
        self.declared.get(&kind).and_then(|declared| declared.get(constant as usize)) != Some(&true)
    }

    /// Gives each modelled predicate a rule of one atom: `always`, or unless it has one.
    pub fn add_unit_rules(&mut self, roles: &Roles, always: bool) -> Result<()> {
        let mut text = String::new();
        let units: HashSet<usize> = self.soft_rules().filter_map(Rule::unit_predicate).collect();
        for (number, (name, predicate)) in self.schema.predicates.iter().enumerate() {
            if roles.is_modelled(number) && (always || !units.contains(&number)) {
                let variables: Vec<String> =
                    (1..=predicate.types.len()).map(|at| format!("a{at}")).collect();
                _ = writeln!(text, "0 {name}({})", variables.join(","));
            }
        }
        if text.is_empty() {
            Ok(())
        } else {
            self.read(&Source::new("<unit rules>", format!("\n// Unit rules\n{text}")))
        }
    }

    /// The types of the variables that have a `+`.
    pub(super) fn marked_types(&self) -> HashSet<usize> {
        self.rules.iter().flat_map(templates::marked_variables).map(|variable| variable.1).collect()
    }

    /// Replaces each template with its copies, for the constants of all these worlds.
    pub fn expand_templates(&mut self, worlds: &mut [World]) -> Result<()> {
        let mut domains: Vec<_> = self.schema.types.values().cloned().collect();
        let marked = self.marked_types();
        for (kind, domain) in
            domains.iter_mut().enumerate().filter(|(kind, _)| marked.contains(kind))
        {
            domain.extend(worlds.iter().flat_map(|world| world.domains[kind].iter()));
        }
        for rule in std::mem::take(&mut self.rules) {
            match templates::expand(&rule, &domains, self.rules.len())? {
                None => self.rules.push(rule),
                Some(copies) => {
                    for copy in copies {
                        self.rules.push(Rule::compile(copy, &mut self.schema)?);
                    }
                }
            }
        }
        worlds.iter_mut().for_each(|world| world.adopt_constants(&self.schema));
        Ok(())
    }

    /// Replaces each soft formula with its clauses, as Alchemy does. Templates must be expanded.
    /// Returns a warning for each that Alchemy would treat otherwise.
    pub fn split_into_clauses(&mut self) -> Result<Vec<String>> {
        let (clauses, mut inexact) =
            clauses::split(self.rules.drain(..).map(|rule| rule.written).collect())?;
        for clause in clauses {
            self.rules.push(Rule::compile(clause, &mut self.schema)?);
        }
        inexact.dedup_by_key(|rule| rule.statement);
        let warn = |rule: Written| {
            format!(
                "{}: a quantifier over a conjunction stays one feature here, where Alchemy shares the weight among exponentially many clauses",
                rule.source.place(rule.offset)
            )
        };
        Ok(inexact.into_iter().map(warn).collect())
    }

    /// The rule files as one text, with these weights on the soft rules. Comments are kept, and
    /// every weight reads back to the same bits. Included fact files are left out.
    pub fn with_weights(&self, weights: &[f64]) -> String {
        let (mut output, mut weights, mut rules) =
            (String::new(), weights.iter(), self.rules.iter().peekable());
        for (statement, original) in self.originals.iter().enumerate() {
            output += &original.preface;
            let start = output.len();
            while let Some(rule) = rules.next_if(|rule| rule.statement() == statement) {
                output += if output.len() > start { "\n" } else { "" };
                let mark = if rule.is_fixed() { "." } else { "" };
                _ = match (!rule.is_hard()).then(|| weights.next()).flatten() {
                    Some(weight) => write!(output, "{weight}{mark}  {}", rule.text()),
                    None => write!(output, "{}.", rule.text()),
                };
            }
            if output.len() == start {
                _ = write!(
                    output,
                    "/* no clause of its own: {} */",
                    original.text.replace("*/", "* /")
                );
            }
        }
        output + &self.tail
    }
}

/// A formula as its author typed it, unless it spans lines or holds a comment.
fn one_line(text: &str, formula: &Formula) -> String {
    if text.contains(['\n', '\r']) || text.contains("/*") {
        formula.to_string()
    } else {
        text.into()
    }
}
