//! The constants of a type, as the integers that arithmetic takes them for.

use foldhash::HashMap;

use crate::error::Result;
use crate::mln::facts::World;
use crate::mln::program::Program;
use crate::mln::rule::integer;

#[derive(Clone, Default)]
pub(super) struct Integers {
    pub values: Vec<i64>,
    pub constants: HashMap<i64, u32>,
}

/// For each type. Those that no rule computes with are left empty.
pub(super) fn integers(program: &Program, world: &World) -> Result<Vec<Integers>> {
    let mut all = vec![Integers::default(); world.domains.len()];
    for rule in &program.rules {
        for kind in rule.integer_types() {
            let value = |constant: &str| {
                integer(constant).ok_or_else(|| {
                    let (kind, world) = (program.schema.type_name(kind), &world.name);
                    rule.place().error(
                        format!("this rule takes each `{kind}` as an integer, but with {world} that type has the constant {constant}"),
                        "write its constants as whole numbers with no leading zeros, or compare them only with = and !=",
                    )
                })
            };
            if all[kind].values.is_empty() {
                let values: Vec<i64> =
                    world.domains[kind].iter().map(value).collect::<Result<_>>()?;
                all[kind] =
                    Integers { constants: values.iter().copied().zip(0..).collect(), values };
            }
        }
    }
    Ok(all)
}
