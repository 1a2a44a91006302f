//! Ground formulas that have no short form as clauses: what quantifiers and blocks become.

use super::literal::Literal;

/// A formula with its negations on its atoms. An empty `Any` is false, and an empty `All` true.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Circuit {
    Literal(Literal),
    Any(Vec<Circuit>),
    All(Vec<Circuit>),
    /// Exactly one of these atoms is true. A block is hard, is no part of a larger circuit, and
    /// shares no atom with another block.
    Block(Vec<u32>),
}

impl Circuit {
    pub fn constant(value: bool) -> Self {
        Self::join(value, Vec::new())
    }

    pub fn clause(literals: &[Literal]) -> Self {
        Self::any(literals.iter().copied().map(Self::Literal))
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::flattened(false, parts)
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::flattened(true, parts)
    }

    /// That exactly one atom is true, of these and of others among which `known` are true.
    pub fn exactly_one(atoms: Vec<u32>, known: usize) -> Self {
        let literals = |value| {
            atoms.iter().map(move |&atom| Self::Literal(Literal::new(atom as usize, value)))
        };
        match (known, atoms.len()) {
            (0, 0 | 1) => Self::any(literals(true)),
            (0, _) => Self::Block(atoms),
            (1, _) => Self::all(literals(false)),
            _ => Self::constant(false),
        }
    }

    fn join(conjunction: bool, parts: Vec<Self>) -> Self {
        if conjunction { Self::All(parts) } else { Self::Any(parts) }
    }

    /// The result is a constant or holds none, and its parts are sorted and distinct.
    fn flattened(conjunction: bool, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match (part, conjunction) {
                (Self::All(inner), true) | (Self::Any(inner), false) => flat.extend(inner),
                (part, _) if part.value().is_some() => return part,
                (part, _) => flat.push(part),
            }
        }
        flat.sort_unstable();
        flat.dedup();
        if flat.len() == 1 { flat.remove(0) } else { Self::join(conjunction, flat) }
    }

    /// Its value, if it is a constant.
    pub fn value(&self) -> Option<bool> {
        match self {
            Self::Any(parts) | Self::All(parts) if parts.is_empty() => {
                Some(matches!(self, Self::All(_)))
            }
            _ => None,
        }
    }

    /// Its literals, if it is a clause.
    pub fn as_clause(&self) -> Option<Vec<Literal>> {
        let parts = if let Self::Any(parts) = self { parts } else { std::slice::from_ref(self) };
        let literal =
            |part: &Self| if let Self::Literal(found) = part { Some(*found) } else { None };
        parts.iter().map(literal).collect()
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Literal(literal) => Self::Literal(!literal),
            Self::Any(parts) => Self::all(parts.into_iter().map(Self::negated)),
            Self::All(parts) => Self::any(parts.into_iter().map(Self::negated)),
            Self::Block(_) => unreachable!("a block is no part of a formula"),
        }
    }

    /// The worlds in which it is false, given those in which each literal is.
    pub fn falsity(&self, of: &impl Fn(Literal) -> u64) -> u64 {
        // Most parts are literals, which this spares a call.
        let part = |part: &Self| match part {
            Self::Literal(literal) => of(*literal),
            _ => part.falsity(of),
        };
        match self {
            Self::Literal(literal) => of(*literal),
            Self::Any(parts) => parts.iter().fold(!0, |word, next| word & part(next)),
            Self::All(parts) => parts.iter().fold(0, |word, next| word | part(next)),
            Self::Block(atoms) => {
                let truths = atoms.iter().map(|&atom| !of(Literal::new(atom as usize, true)));
                let (some, several) = truths
                    .fold((0, 0), |(some, several), truth| (some | truth, several | some & truth));
                !some | several
            }
        }
    }

    /// With each atom replaced by its value, or else by its new number.
    pub fn mapped(&self, map: &impl Fn(usize) -> Result<usize, bool>) -> Self {
        match self {
            Self::Literal(literal) => match map(literal.atom()) {
                Ok(atom) => Self::Literal(Literal::new(atom, literal.is_positive())),
                Err(value) => Self::constant(value == literal.is_positive()),
            },
            Self::Any(parts) => Self::any(parts.iter().map(|part| part.mapped(map))),
            Self::All(parts) => Self::all(parts.iter().map(|part| part.mapped(map))),
            Self::Block(atoms) => {
                let images = atoms.iter().map(|&atom| map(atom as usize));
                let open = images.clone().flatten().map(|atom| atom as u32).collect();
                Self::exactly_one(open, images.filter(|&image| image == Err(true)).count())
            }
        }
    }

    pub fn renumbered(&self, numbers: &[u32]) -> Self {
        self.mapped(&|atom| Ok(numbers[atom] as usize))
    }

    /// Its atoms in ascending order, each once, as positive literals.
    pub fn scope(&self) -> Vec<Literal> {
        let mut scope = Vec::new();
        self.for_each_atom(&mut |atom| scope.push(Literal::new(atom, true)));
        scope.sort_unstable();
        scope.dedup();
        scope
    }

    /// How many times it mentions an atom.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.for_each_atom(&mut |_| size += 1);
        size
    }

    /// Visits every mention of an atom.
    pub(super) fn for_each_atom(&self, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Literal(literal) => visit(literal.atom()),
            Self::Any(parts) | Self::All(parts) => {
                parts.iter().for_each(|part| part.for_each_atom(visit));
            }
            Self::Block(atoms) => atoms.iter().for_each(|&atom| visit(atom as usize)),
        }
    }

    /// The same formula as clauses of at most three literals (Tseitin, 1968). Further atoms are
    /// numbered from `atom_count` on, and every world gives each of them one value. `emit` gets each
    /// clause, and whether it states the circuit, as opposed to defining such an atom. Only a block
    /// needs more than one clause to state it.
    pub fn lower(&self, atom_count: &mut usize, emit: &mut impl FnMut(&[Literal], bool)) {
        let root = self.define(atom_count, emit);
        emit(&[root], true);
    }

    /// A literal that stands for this circuit. Parts are joined one at a time, which keeps a clique
    /// tree narrow however many there are.
    fn define(&self, atom_count: &mut usize, emit: &mut impl FnMut(&[Literal], bool)) -> Literal {
        let is_conjunction = matches!(self, Self::All(_));
        let signed = |literal: Literal| if is_conjunction { !literal } else { literal };
        let parts: Vec<Literal> = match self {
            Self::Literal(literal) => return *literal,
            Self::Any(parts) | Self::All(parts) => {
                parts.iter().map(|part| signed(part.define(atom_count, emit))).collect()
            }
            Self::Block(atoms) => {
                atoms.iter().map(|&atom| Literal::new(atom as usize, true)).collect()
            }
        };
        let either = parts.into_iter().reduce(|earlier, next| {
            let either = Literal::new(*atom_count, true);
            *atom_count += 1;
            emit(&[!earlier, either], false);
            emit(&[!next, either], false);
            emit(&[earlier, next, !either], false);
            if let Self::Block(_) = self {
                emit(&[!earlier, !next], true);
            }
            either
        });
        signed(either.expect("a network holds no constant"))
    }
}
