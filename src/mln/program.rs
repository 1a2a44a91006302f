//! A program: the declarations and rules of one or more rule files.

use std::fmt::Write;

use super::facts::World;
use super::roles::Roles;
use super::rule::{Rule, Written, unsupported};
use super::schema::{Predicate, Schema, intern};
use super::syntax::{self, Atom, Formula, Member, Statement, Strength, TermKind};
use super::templates;
use crate::error::{Error, Result};
use crate::source::{Place, Source};

/// The most integers that one range may hold.
const LONGEST_RANGE: u64 = 10_000_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    files: Vec<Source>,
    pub(super) schema: Schema,
    /// In the files' order. The soft ones, in that order, own the weights.
    pub rules: Vec<Rule>,
}

impl Program {
    pub fn new(files: &[Source]) -> Result<Self> {
        let mut program = Self::default();
        files.iter().try_for_each(|source| program.read(source))?;
        program.reject_misspelt_unit_rules()?;
        Ok(program)
    }

    fn read(&mut self, source: &Source) -> Result<()> {
        let file = self.files.len();
        self.files.push(source.clone());
        for statement in syntax::parse(source)? {
            match statement {
                Statement::Domain { name, members, offset } => {
                    self.add_constants(&name, members, source, offset)?
                }
                Statement::Function { result, signature } => {
                    let remedy = format!(
                        "declare a predicate with one more argument, of type `{result}`; if this is a comment, start it with `//`"
                    );
                    return Err(unsupported(source.place(signature.offset), "functions", &remedy));
                }
                Statement::Include { path, offset } => {
                    let remedy =
                        format!("list {path} in the job file, under model.rules or data.train");
                    return Err(unsupported(source.place(offset), "#include", &remedy));
                }
                Statement::Rule { strength: Strength::Fixed(_), span, .. } => {
                    let remedy = "remove the full stop after the weight";
                    return Err(unsupported(source.place(span.start), "fixed weights", remedy));
                }
                Statement::Rule {
                    strength: Strength::Unweighted,
                    formula: Formula::Atom(atom),
                    ..
                } if self.is_declaration(&atom) => self.declare(atom, source)?,
                Statement::Rule { strength, formula, text, span } => {
                    let text = one_line(&source.text()[text], &formula);
                    let written =
                        Written { source: source.clone(), file, span, text, strength, formula };
                    self.rules.push(Rule::compile(written, &mut self.schema)?);
                }
            }
        }
        Ok(())
    }

    fn add_constants(
        &mut self,
        name: &str,
        members: Vec<Member>,
        source: &Source,
        offset: usize,
    ) -> Result<()> {
        let kind = self.schema.declare_type(name);
        let domain = &mut self.schema.types[kind];
        for member in members {
            match member {
                Member::Constant(constant) => _ = intern(domain, &constant),
                Member::Range(range) if range.end().abs_diff(*range.start()) < LONGEST_RANGE => {
                    range.for_each(|number| _ = intern(domain, &number.to_string()));
                }
                Member::Range(_) => {
                    let cause = format!("this range has more than {LONGEST_RANGE} integers");
                    return Err(source
                        .place(offset)
                        .error(cause, "leave it out: constants also come from the facts"));
                }
            }
        }
        Ok(())
    }

    /// A predicate's first mention declares it. Joined rule files often repeat a declaration.
    fn is_declaration(&self, atom: &Atom) -> bool {
        let names = || atom.arguments.iter().map(ToString::to_string);
        self.schema.predicates.get(&atom.name).is_none_or(|predicate| {
            names().eq(predicate.types.iter().map(|&kind| self.schema.type_name(kind)))
        })
    }

    fn declare(&mut self, atom: Atom, source: &Source) -> Result<()> {
        let mut types = Vec::new();
        for term in &atom.arguments {
            let place = source.place(term.offset);
            types.push(match &term.kind {
                TermKind::Variable(name) => self.schema.declare_type(name),
                TermKind::Constant(name) if name.starts_with(char::is_alphabetic) => self.schema.declare_type(name),
                TermKind::ExactlyOne(_) => {
                    let remedy = "remove the `!`, and add the hard rule `P(a,x) ^ P(b,x) => a = b.` for at most one";
                    return Err(unsupported(place, "exactly-one arguments", remedy));
                }
                _ => return Err(self.unknown_predicate(&atom.name, source.place(atom.offset))),
            });
        }
        let place = source.place(atom.offset);
        self.schema.predicates.entry(atom.name).or_insert(Predicate { types, place });
        Ok(())
    }

    fn unknown_predicate(&self, name: &str, place: Place) -> Error {
        let mut others = self.schema.clone();
        others.predicates.shift_remove(name);
        place.error(format!("unknown predicate `{name}`"), others.remedy_for_unknown(name))
    }

    /// A misspelt rule of one atom, such as `Cancr(x)`, reads as a declaration. What gives it away
    /// is that no rule uses it, and that its "type" is a variable or a constant elsewhere.
    fn reject_misspelt_unit_rules(&self) -> Result<()> {
        let Schema { types, predicates } = &self.schema;
        for (number, (name, predicate)) in predicates.iter().enumerate() {
            let is_term = |&kind: &usize| {
                let kind_name = self.schema.type_name(kind);
                let mut variables = self.rules.iter().flat_map(|rule| &rule.variables);
                types[kind].is_empty()
                    && predicates.values().filter(|other| other.types.contains(&kind)).count() == 1
                    && (variables.any(|variable| variable.0 == kind_name)
                        || types.values().any(|domain| domain.contains(kind_name)))
            };
            if !self.rules.iter().any(|rule| rule.mentions(number))
                && predicate.types.iter().any(is_term)
            {
                return Err(self.unknown_predicate(name, predicate.place.clone()));
            }
        }
        Ok(())
    }

    pub fn soft_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.is_hard())
    }

    /// Gives each modelled predicate a rule of one atom, unless it has one.
    pub fn add_unit_rules(&mut self, roles: &Roles) -> Result<()> {
        let mut text = String::new();
        for (number, (name, predicate)) in self.schema.predicates.iter().enumerate() {
            if roles.is_modelled(number)
                && !self.soft_rules().any(|rule| rule.is_unit_rule_for(number))
            {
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

    /// Replaces each template with its copies, for the constants of all these worlds.
    pub fn expand_templates(&mut self, worlds: &mut [World]) -> Result<()> {
        let mut domains: Vec<_> = self.schema.types.values().cloned().collect();
        let marked: Vec<usize> = self
            .rules
            .iter()
            .flat_map(templates::marked_variables)
            .map(|variable| variable.1)
            .collect();
        for (kind, domain) in
            domains.iter_mut().enumerate().filter(|(kind, _)| marked.contains(kind))
        {
            domain.extend(worlds.iter().flat_map(|world| world.domains[kind].iter().cloned()));
        }
        for rule in std::mem::take(&mut self.rules) {
            match templates::expand(&rule, &domains)? {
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

    /// The rule files as one text, with these weights on the soft rules. Comments are kept, and
    /// every weight reads back to the same bits.
    pub fn with_weights(&self, weights: &[f64]) -> String {
        let (mut output, mut weights, mut rules) =
            (String::new(), weights.iter(), self.rules.iter().peekable());
        for (file, source) in self.files.iter().enumerate() {
            let mut copied = 0;
            while let Some(rule) = rules.next_if(|rule| rule.written.file == file) {
                let span = &rule.written.span;
                // Further copies of a template start where the first did.
                output += source.text().get(copied..span.start).unwrap_or("\n");
                copied = span.end;
                _ = match (!rule.is_hard()).then(|| weights.next()).flatten() {
                    Some(weight) => write!(output, "{weight}  {}", rule.text()),
                    None => write!(output, "{}.", rule.text()),
                };
            }
            output += &source.text()[copied..];
            if !output.ends_with('\n') {
                output.push('\n');
            }
        }
        output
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
