//! Users' text, made safe to show on a terminal.

/// Whether a terminal would obey this character, or reorder a line for it, rather than show it.
fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, kept: &[char], escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_command(character) && !kept.contains(&character) {
            shown += &escape(character);
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A name on one line, with escapes such as `\n` and `\u{1b}`.
pub fn name(text: &str) -> String {
    escaped(text, &[], |character| character.escape_default().collect())
}

/// The same for a message, which keeps its lines and tabs.
pub fn message(text: &str) -> String {
    escaped(text, &['\n', '\t'], |character| character.escape_default().collect())
}

/// JSON of the same value. Its own rules escape only the characters below a space.
pub fn json(text: &str) -> String {
    escaped(text, &['\n'], |character| format!("\\u{:04x}", u32::from(character)))
}
