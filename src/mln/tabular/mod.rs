//! Facts from CSV tables: a [`Mapping`] says which columns make which atoms.

mod header;
mod ids;
mod mapping;
mod rows;

pub(super) use header::Header;
pub(super) use ids::constant_of;
pub(super) use ids::id_of;
pub(crate) use ids::near_misses;
pub(crate) use mapping::{Columns, Mapping};
pub(super) use rows::read_rows;
