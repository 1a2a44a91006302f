//! Starting weights from a table or another model.

use std::collections::VecDeque;
use std::path::Path;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::job::model_file::{self, Stored, StoredNetwork, is_rule_file, is_table};
use crate::job::progress::{Event, Progress};
use crate::mln::Program;
use crate::report::read_weights;
use crate::source::Source;

/// Overwrites the weights of the rules that a table or a model names, whatever their spacing.
pub(super) fn apply_init(
    path: &Path,
    program: &Program,
    start: &mut [f64],
    progress: Progress,
) -> Result<()> {
    let weights_of = |rules: Source| -> Result<Vec<(String, f64)>> {
        let other = Program::new(&[rules])?;
        Ok(other
            .soft_rules()
            .filter_map(|rule| Some((rule.text().to_string(), rule.weight()?)))
            .collect())
    };
    let given = if is_table(path) {
        read_weights(&Source::read(path)?, "rule")?
            .into_iter()
            .map(|(rule, _, weight)| (rule, weight))
            .collect()
    } else if is_rule_file(path) {
        weights_of(Source::read(path)?)?
    } else {
        let (name, bytes) = model_file::read(path)?;
        match model_file::decode(&bytes, &name)? {
            Stored::MarkovLogic { rules, .. } | Stored::Network(StoredNetwork { rules, .. }) => {
                weights_of(Source::new(name, rules))?
            }
            Stored::Crf(_) => Vec::new(),
        }
    };
    let squeezed = |name: &str| name.split_whitespace().collect::<String>();
    // A rule that is written twice takes its weights in order.
    let mut positions: HashMap<String, VecDeque<usize>> = HashMap::default();
    for (position, rule) in program.soft_rules().enumerate() {
        positions.entry(squeezed(rule.text())).or_default().push_back(position);
    }
    let mut unmatched = Vec::new();
    for (name, weight) in &given {
        match positions.get_mut(&squeezed(name)).and_then(VecDeque::pop_front) {
            Some(position) => start[position] = *weight,
            None => unmatched.push(name),
        }
    }
    if unmatched.len() == given.len() {
        let remedy = "name the rules as the rule file writes them, or remove train.init";
        return Err(Error::input("none of these weights belongs to a rule of this job", remedy)
            .at(path.display()));
    } else if let Some(first) = unmatched.first() {
        let (file, count) = (path.display(), unmatched.len());
        progress(Event::Warning(&format!(
            "{file}: {count} weight(s) match no rule and are not used, such as `{first}`"
        )));
    }
    Ok(())
}
