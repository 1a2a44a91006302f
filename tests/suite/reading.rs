//! What rule and fact files may hold, and what becomes of mangled ones.

use markov_trainer::{Inference, MarkovLogic, Source};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{assert_close, predict, probability};

#[test]
fn facts_may_share_a_line_repeat_be_unknown_or_be_quoted() {
    let rules = "Red(box)\nBig(box)\nCites(box, title)\n/* both\n lines */ 1 Big(x) ^ Cites(x,t) =>\n  Red(x)\n.5 Big(x)";
    let facts = "Big(B1) Cites(B1, \"Hill, North\") // two facts\nCites(B1,\"Hill, North\").\n?Big(Größe) Cites(Größe,007) Cites(Größe,7)";
    let prediction = predict(rules, &["Red"], facts, Inference::default()).unwrap();
    assert_eq!(prediction.atoms.len(), 2);
    assert_close(probability(&prediction, "Red(B1)"), 1.0 / (1.0 + (-1f64).exp()), 1e-12);
    // Big is summed out, and 007 is not 7, so the first rule has two groundings here.
    let (red, not_red) = (1.0 + 0.5f64.exp(), 1.0 + (0.5f64 - 2.0).exp());
    assert_close(probability(&prediction, "Red(Größe)"), red / (red + not_red), 1e-12);
}

#[test]
fn letters_from_among_the_signs_are_parts_of_names() {
    // The ohm sign and the Roman numeral lie between the dashes and the arrows.
    let facts = "Big(\u{2126}) Big(HenryⅣ)";
    let prediction = predict("Big(box)\nRed(box)\n1 Red(x)", &["Red"], facts, Inference::default());
    let atoms = Vec::from_iter(prediction.unwrap().atoms.into_iter().map(|(atom, _)| atom));
    assert_eq!(atoms, ["Red(\u{2126})", "Red(HenryⅣ)"]);
}

#[test]
fn mangled_files_give_errors_and_never_panic() {
    const PIECES: [&str; 24] = [
        "(", ")", ",", "!", "^", " v ", "=>", "<=>", ".", "\n", "=", "+", "*", "\"", "/*", "{",
        "}", "...", "EXIST x ", "1e9", "-", "é", "?", "x",
    ];
    let rules = "box = {A, 1, ..., 3}\nRed(box)\nOn(box,box)\n1.5 On(x,+y) ^ x != y => (Red(x) <=> *Red(y))\n!On(x,x).\n";
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut outcomes = [0, 0];
    for _ in 0..3000 {
        let mut texts = [rules, "On(A,1) !Red(2)\n?On(\"b\",A)"].map(String::from);
        for _ in 0..random.random_range(1..=3) {
            let text = &mut texts[usize::from(random.random_bool(0.3))];
            let start = text.floor_char_boundary(random.random_range(0..text.len()));
            let end = text.floor_char_boundary(start + random.random_range(0..3));
            text.replace_range(start..end, PIECES.choose(&mut random).unwrap());
        }
        let [rules, facts] = texts.map(|text| Source::new("file", text));
        let outcome = MarkovLogic::from_rules(&rules, &["Red"])
            .and_then(|model| model.predict(&[facts], &Inference::default(), &|_| {}));
        outcomes[usize::from(outcome.is_ok())] += 1;
        assert!(outcome.err().is_none_or(|error| error.to_string().starts_with("file")));
    }
    assert!(outcomes.iter().all(|&count| count > 50), "{outcomes:?}");
}
