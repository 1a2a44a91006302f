//! Line plots on logarithmic axes, as SVG.

use std::error::Error;
use std::ops::Range;

use plotters::prelude::*;

const SIZE: (u32, u32) = (860, 460);
/// The legend has a column of its own, so that it hides no line.
const LEGEND_WIDTH: u32 = 210;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which colour-blind readers can tell apart, less their faint yellow.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const GREY: RGBColor = RGBColor(130, 130, 130);

/// Values that a logarithmic axis cannot show are left out.
pub(crate) enum Line {
    Through(Vec<(f64, f64)>),
    /// From bottom to top, at this position.
    Upright(f64),
}

pub(crate) struct Plot<'a> {
    title: &'a str,
    across: &'a str,
    up: &'a str,
    /// Each with its name in the legend.
    pub lines: Vec<(String, Line)>,
    /// Whether to draw the slope of `1 / sqrt(x)`, through the middle of the points.
    pub has_guide: bool,
}

impl<'a> Plot<'a> {
    pub fn new(title: &'a str, across: &'a str, up: &'a str) -> Self {
        Self { title, across, up, lines: Vec::new(), has_guide: false }
    }

    /// It has a white ground of its own, so that it reads on a dark page too.
    pub fn to_svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into memory cannot fail");
        svg
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn Error>> {
        let points = Vec::from_iter(self.lines.iter().flat_map(|(_, line)| line.points()));
        let uprights = self.lines.iter().filter_map(|(_, line)| line.position());
        let across = span(points.iter().map(|point| point.0).chain(uprights));
        let up = span(points.iter().map(|point| point.1));

        let axis = |span: &Range<f64>| span.clone().log_scale().with_key_points(ticks(span));
        let page = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (area, legend) = page.split_horizontally(SIZE.0 - LEGEND_WIDTH);
        let mut chart = ChartBuilder::on(&area)
            .caption(self.title, (FONT, 22))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(72)
            .build_cartesian_2d(axis(&across), axis(&up))?;
        chart
            .configure_mesh()
            .x_desc(self.across)
            .y_desc(self.up)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .label_style((FONT, 16))
            .bold_line_style(BLACK.mix(0.15))
            .draw()?;

        let mut entries = Vec::new();
        for (index, (name, line)) in self.lines.iter().enumerate() {
            let style = COLOURS[index % COLOURS.len()].stroke_width(2);
            let (path, is_dashed) = match line.position() {
                Some(at) => (vec![(at, up.start), (at, up.end)], true),
                None => (line.points(), index >= COLOURS.len()),
            };
            chart.draw_series(
                line.points().into_iter().map(|at| Circle::new(at, 4, style.filled())),
            )?;
            entries.push((name.as_str(), style, is_dashed, path));
        }
        if self.has_guide && !points.is_empty() {
            // The line y = scale / sqrt(x), cut off where it leaves the axes.
            let logs = points.iter().map(|(x, y)| (y * x.sqrt()).ln());
            let scale = (logs.sum::<f64>() / points.len() as f64).exp();
            let ends =
                [up.end, up.start].map(|y| (scale / y).powi(2).clamp(across.start, across.end));
            let path = ends.map(|x| (x, scale / x.sqrt())).into();
            entries.push(("slope of 1/sqrt(n)", GREY.stroke_width(1), true, path));
        }
        for ((name, style, is_dashed, path), y) in entries.into_iter().zip((60..).step_by(24)) {
            let key = vec![(0, y), (28, y)];
            if is_dashed {
                chart.draw_series(DashedLineSeries::new(path, 6, 4, style))?;
                legend.draw(&plotters::element::DashedPathElement::new(key, 6, 4, style))?;
            } else {
                chart.draw_series(LineSeries::new(path, style))?;
                legend.draw(&PathElement::new(key, style))?;
            }
            legend.draw(&Text::new(name, (36, y - 6), (FONT, 16)))?;
        }
        Ok(page.present()?)
    }
}

impl Line {
    fn points(&self) -> Vec<(f64, f64)> {
        let Self::Through(points) = self else { return Vec::new() };
        points.iter().copied().filter(|&(x, y)| can_show(x) && can_show(y)).collect()
    }

    fn position(&self) -> Option<f64> {
        match *self {
            Self::Upright(at) if can_show(at) => Some(at),
            _ => None,
        }
    }
}

fn can_show(value: f64) -> bool {
    (1e-30..1e30).contains(&value)
}

/// An axis for these values, with a margin, and wide enough to have labels.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (least, most) = ends.unwrap_or((1.0, 1.0));
    let margin = (12.0 * least / most).sqrt().max(1.3);
    least / margin..most * margin
}

/// The powers of ten on an axis and, if those are few, two and five times each.
fn ticks(span: &Range<f64>) -> Vec<f64> {
    let steps: &[f64] = if span.end / span.start < 1e3 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let powers = span.start.log10().floor() as i32..=span.end.log10() as i32;
    let all = powers.flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
    all.filter(|tick| span.contains(tick)).collect()
}

/// As in `0.002`, `500` and `1e6`.
fn label(value: &f64) -> String {
    let short = format!("{value:.0e}");
    match short.parse::<f64>() {
        Ok(rounded) if (1e-3..1e6).contains(&rounded) => rounded.to_string(),
        _ => short,
    }
}
