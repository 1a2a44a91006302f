//! Small pictures, held inside the page.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Palette {
    /// From 0, which is clear, to 1, which is ink.
    Ink,
    /// From -1 to 1, in the colours of a heat map.
    Signed,
}

/// `values` go row by row.
pub(crate) fn picture(
    values: &[f64],
    columns: usize,
    palette: Palette,
    description: &str,
) -> Markup {
    // An index is a sign bit and seven bits of opacity.
    let index =
        |value: &f64| u8::from(*value < 0.0) << 7 | (127.0 * value.abs().min(1.0)).round() as u8;
    let colours = match palette {
        Palette::Ink => [[0; 3]; 2],
        Palette::Signed => [[0, 124, 205], [226, 96, 0]],
    };
    let mut bytes = Vec::new();
    let mut encoder =
        png::Encoder::new(&mut bytes, columns as u32, (values.len() / columns) as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(colours.map(|colour| colour.repeat(128)).concat());
    encoder.set_trns(Vec::from_iter((0..=u8::MAX).map(|index| index << 1)));
    let indices = Vec::from_iter(values.iter().map(index));
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&indices));
    written.expect("a picture has whole rows, and is written to memory");
    html! {
        img.ink[palette == Palette::Ink] alt=(description) src={ "data:image/png;base64," (BASE64_STANDARD.encode(bytes)) };
    }
}
