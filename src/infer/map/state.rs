//! A world that knows its cost, and what flipping each atom would add to it.

use super::landscape::{Cost, HARD, Landscape};
use crate::infer::literal::Literal;

/// The true literals of a clause. A circuit counts as one if it holds.
#[derive(Clone, Copy, Default)]
struct Support {
    count: u32,
    /// The exclusive or of their atoms, which names the atom when there is only one.
    atoms: u32,
}

pub(super) struct State<'a> {
    landscape: &'a Landscape,
    pub world: Vec<bool>,
    /// Of the violated rows, other than blocks.
    pub cost: Cost,
    /// Literals visited so far: the search's measure of time.
    pub work: u64,
    /// Rows that a flip turned against their cost, of those whose cost is at least `alarm` in size.
    /// A later flip may have turned them back.
    pub upset: Vec<u32>,
    pub alarm: Cost,
    supports: Vec<Support>,
    /// For each atom, what its flip would add to the cost of the clauses.
    changes: Vec<Cost>,
    /// For each site, the atom that became true last.
    chosen: Vec<u32>,
    /// The sites whose moves have changed in cost since [`Self::next_stale`] returned them.
    stale: Vec<u32>,
    is_stale: Vec<bool>,
}

impl<'a> State<'a> {
    /// `world` has one true atom in each block.
    pub fn new(landscape: &'a Landscape, world: Vec<bool>) -> Self {
        let (network, sites) = (&landscape.network, landscape.sites.len());
        let mut state = Self {
            landscape,
            cost: 0,
            work: 0,
            upset: Vec::new(),
            alarm: HARD,
            supports: vec![Support::default(); network.clauses.len()],
            changes: vec![0; world.len()],
            chosen: vec![0; sites],
            stale: (0..sites as u32).collect(),
            is_stale: vec![true; sites],
            world,
        };
        for atom in (0..network.atom_count).filter(|&atom| state.world[atom]) {
            state.chosen[landscape.home(atom)] = atom as u32;
        }
        for (row, literals) in network.clauses.iter().enumerate() {
            let (support, cost) = (&mut state.supports[row], landscape.cost(row));
            if network.circuit(row).is_some() {
                support.count = network.constraint(row).holds(|atom| state.world[atom]).into();
            } else {
                for literal in literals {
                    let holds = u32::from(literal.holds_in(&state.world));
                    support.count += holds;
                    support.atoms ^= holds * literal.atom() as u32;
                }
                match support.count {
                    0 => literals.iter().for_each(|literal| state.changes[literal.atom()] -= cost),
                    1 => state.changes[support.atoms as usize] += cost,
                    _ => {}
                }
            }
            state.cost += if support.count == 0 { cost } else { 0 };
        }
        state
    }

    pub fn is_feasible(&self) -> bool {
        self.cost < HARD / 2
    }

    pub fn holds(&self, row: usize) -> bool {
        self.supports[row].count > 0
    }

    /// Whether the cost would be lower if this row alone changed.
    pub fn is_unhappy(&self, row: usize) -> bool {
        self.landscape.cost(row).signum() == if self.holds(row) { -1 } else { 1 }
    }

    /// The true atom of a block.
    pub fn chosen(&self, site: usize) -> usize {
        self.chosen[site] as usize
    }

    /// What flipping this atom alone would add to the cost.
    #[inline]
    pub fn change(&mut self, atom: usize) -> Cost {
        let mut change = self.changes[atom];
        self.work += 1;
        for &(row, size) in &self.landscape.circuits[atom] {
            let (row, flipped) = (row as usize, |other| self.world[other] != (other == atom));
            let holds = self.landscape.network.constraint(row).holds(flipped);
            change += (Cost::from(self.holds(row)) - Cost::from(holds)) * self.landscape.cost(row);
            self.work += u64::from(size);
        }
        change
    }

    /// Of a block whose true atom `old` has just been flipped, the other atom that is cheapest to set.
    pub fn cheapest_other(&mut self, old: usize) -> (Cost, usize) {
        let atoms = self.landscape.sites[self.landscape.home(old)].iter();
        let others = atoms.map(|&atom| atom as usize).filter(|&atom| atom != old);
        others.map(|atom| (self.change(atom), atom)).min().expect("a block has two atoms")
    }

    /// The atom that should replace `old` as its block's true one, if any would lower the cost.
    pub fn better_choice(&mut self, old: usize) -> Option<usize> {
        let (stale, upset) = (self.stale.len(), self.upset.len());
        self.flip(old);
        let (cost, new) = self.cheapest_other(old);
        let is_better = cost < self.change(old);
        self.flip(old);
        // The two flips cancel, so they leave nothing stale or upset.
        self.stale.drain(stale..).for_each(|site| self.is_stale[site as usize] = false);
        self.upset.truncate(upset);
        is_better.then_some(new)
    }

    pub fn flip(&mut self, atom: usize) {
        let landscape = self.landscape;
        self.world[atom] ^= true;
        if self.world[atom] {
            self.chosen[landscape.home(atom)] = atom as u32;
        }
        self.mark_stale(atom);
        let literal = Literal::new(atom, self.world[atom]);
        let [gaining, losing] = [literal, !literal].map(|side| &landscape.clauses[side.0 as usize]);
        self.work += (1 + gaining.len() + losing.len()) as u64;
        for &row in gaining {
            let support = &mut self.supports[row as usize];
            let others = *support;
            *support = Support { count: others.count + 1, atoms: others.atoms ^ atom as u32 };
            self.update_clause(row as usize, atom, others, -1);
        }
        for &row in losing {
            let support = &mut self.supports[row as usize];
            *support = Support { count: support.count - 1, atoms: support.atoms ^ atom as u32 };
            let others = *support;
            self.update_clause(row as usize, atom, others, 1);
        }
        for &(row, size) in &landscape.circuits[atom] {
            let row = row as usize;
            let holds = landscape.network.constraint(row).holds(|atom| self.world[atom]);
            if holds != self.holds(row) {
                self.supports[row].count = holds.into();
                self.charge(row, if holds { -landscape.cost(row) } else { landscape.cost(row) });
            }
            landscape.network.clauses[row].iter().for_each(|other| self.mark_stale(other.atom()));
            self.work += 2 * u64::from(size);
        }
    }

    /// Accounts for `atom` ceasing to support a clause (`sign` 1) or beginning to (-1).
    #[inline(always)]
    fn update_clause(&mut self, row: usize, atom: usize, others: Support, sign: Cost) {
        // A swap flips two atoms, so it can violate a clause that no single flip can.
        if self.landscape.swaps_twice(row) {
            let literals = &self.landscape.network.clauses[row];
            literals.iter().for_each(|literal| self.mark_stale(literal.atom()));
        }
        if others.count > 1 {
            return;
        }
        let added = sign * self.landscape.cost(row);
        if others.count == 1 {
            self.changes[others.atoms as usize] += added;
            return self.mark_stale(others.atoms as usize);
        }
        self.charge(row, added);
        self.changes[atom] -= added;
        for literal in &self.landscape.network.clauses[row] {
            self.changes[literal.atom()] -= added;
            self.mark_stale(literal.atom());
            self.work += 1;
        }
    }

    #[inline(always)]
    fn charge(&mut self, row: usize, added: Cost) {
        self.cost += added;
        if added >= self.alarm {
            self.upset.push(row as u32);
        }
    }

    #[inline(always)]
    pub fn mark_stale(&mut self, atom: usize) {
        let site = self.landscape.home(atom);
        if !std::mem::replace(&mut self.is_stale[site], true) {
            self.stale.push(site as u32);
        }
    }

    pub fn next_stale(&mut self) -> Option<usize> {
        let site = self.stale.pop()? as usize;
        self.is_stale[site] = false;
        Some(site)
    }
}
