//! Plots as SVG: a file of their own, or a figure in a page.

mod axis;

use std::error::Error;

use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

use self::axis::Axis;
pub(crate) use self::axis::Scale;
use super::numbers::shortened;

const FILE_SIZE: (u32, u32) = (860, 460);
/// Small, so that its text is still legible when a phone shrinks it.
const FIGURE_SIZE: (u32, u32) = (460, 300);
/// A file's legend has a column of its own, so that it hides no line.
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
    RGBColor(120, 94, 240),
];
const GREY: RGBColor = RGBColor(130, 130, 130);
/// A longer curve is thinned, and one this short has its points marked.
const MOST_POINTS: usize = 400;
const MOST_MARKED: usize = 30;
const INFALLIBLE: &str = "drawing into memory cannot fail";

type Points = Vec<(f64, f64)>;
type Drawn = Result<(), Box<dyn Error>>;

/// Values that an axis cannot show are left out.
pub(crate) enum Line {
    Through(Points),
    /// The same, with a bar that reaches this far above and below each point.
    WithSpread(Points, Vec<f64>),
    Dots(Points),
    /// From bottom to top, at this position.
    Upright(f64),
    /// Where `y = x`.
    Diagonal,
    /// The slope of `1 / sqrt(x)`, through the middle of the points.
    InverseRoot,
}

pub(crate) struct Plot<'a> {
    pub title: &'a str,
    pub across: (&'a str, Scale),
    pub up: (&'a str, Scale),
    /// Each with its name in the legend, or none.
    pub lines: Vec<(String, Line)>,
}

impl Plot<'_> {
    /// It has a white ground of its own, so that it reads on a dark page too.
    pub fn to_svg(&self) -> String {
        let mut svg = String::new();
        self.draw_file(&SVGBackend::with_string(&mut svg, FILE_SIZE).into_drawing_area())
            .expect(INFALLIBLE);
        svg
    }

    /// Its title and legend are the page's own text, and the page's style recolours its axes.
    pub fn to_figure(&self) -> Markup {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, FIGURE_SIZE).into_drawing_area())
            .expect(INFALLIBLE);
        html! {
            figure.plot {
                figcaption { (self.title) }
                div role="img" aria-label=(self.title) { (PreEscaped(svg)) }
                ul.legend {
                    @for (name, RGBColor(red, green, blue), is_dashed) in self.legend() {
                        li {
                            i.dashed[is_dashed] style={ "color:rgb(" (red) "," (green) "," (blue) ")" } {}
                            (shortened(name, 120))
                        }
                    }
                }
            }
        }
    }

    /// Each line's colour, and whether it is dashed.
    fn styles(&self) -> impl Iterator<Item = (&(String, Line), RGBColor, bool)> {
        self.lines.iter().enumerate().map(|(index, entry)| match entry.1 {
            Line::Diagonal | Line::InverseRoot => (entry, GREY, true),
            Line::Upright(_) => (entry, COLOURS[index % COLOURS.len()], true),
            _ => (entry, COLOURS[index % COLOURS.len()], index >= COLOURS.len()),
        })
    }

    fn legend(&self) -> impl Iterator<Item = (&str, RGBColor, bool)> {
        let entries =
            self.styles().map(|((name, _), colour, is_dashed)| (&**name, colour, is_dashed));
        entries.filter(|entry| !entry.0.is_empty())
    }

    fn draw_file(&self, page: &DrawingArea<SVGBackend, Shift>) -> Drawn {
        page.fill(&WHITE)?;
        let (area, legend) = page.split_horizontally(FILE_SIZE.0 - LEGEND_WIDTH);
        self.draw(&area.margin(10, 10, 10, 10).titled(self.title, (FONT, 22))?)?;
        for ((name, colour, is_dashed), y) in self.legend().zip((60..).step_by(24)) {
            let (key, gap) = (vec![(0, y), (28, y)], if is_dashed { 4 } else { 0 });
            legend.draw(&DashedPathElement::new(key, 6, gap, colour.stroke_width(2)))?;
            legend.draw(&Text::new(name, (36, y - 6), (FONT, 16)))?;
        }
        Ok(page.present()?)
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>) -> Drawn {
        let extents = Vec::from_iter(self.lines.iter().flat_map(|(_, line)| line.extent()));
        let across = Axis::new(&self.across.1, extents.iter().map(|point| point.0));
        let up = Axis::new(&self.up.1, extents.iter().map(|point| point.1));
        let shown = |points: &[(f64, f64)]| -> Points {
            points.iter().copied().filter(|&(x, y)| across.can_show(x) && up.can_show(y)).collect()
        };
        let mut chart = ChartBuilder::on(area)
            .margin(6)
            .margin_right(18)
            .x_label_area_size(46)
            .y_label_area_size(78)
            .build_cartesian_2d(across.clone(), up.clone())?;
        chart
            .configure_mesh()
            .x_desc(shortened(self.across.0, 50))
            .y_desc(self.up.0)
            .x_label_formatter(&|&tick| across.label(tick))
            .y_label_formatter(&|&tick| up.label(tick))
            .label_style((FONT, 17))
            .bold_line_style(BLACK.mix(0.15))
            .draw()?;

        let (x_span, y_span) = (&across.span, &up.span);
        for ((_, line), colour, is_dashed) in self.styles() {
            let style = colour.stroke_width(if colour == GREY { 1 } else { 2 });
            let (path, marks) = match line {
                Line::Through(points) | Line::WithSpread(points, _) => {
                    let points = thinned(shown(points));
                    (points.clone(), if points.len() <= MOST_MARKED { points } else { Vec::new() })
                }
                Line::Dots(points) => (Vec::new(), shown(points)),
                Line::Upright(at) => (shown(&[(*at, y_span.start), (*at, y_span.end)]), Vec::new()),
                Line::Diagonal => {
                    let ends = [x_span.start.max(y_span.start), x_span.end.min(y_span.end)];
                    (
                        ends.into_iter().filter(|_| ends[0] < ends[1]).map(|at| (at, at)).collect(),
                        Vec::new(),
                    )
                }
                // The line y = scale / sqrt(x), cut off where it leaves the axes.
                Line::InverseRoot => {
                    let points = shown(&extents);
                    let logs = points.iter().map(|(x, y)| (y * x.sqrt()).ln());
                    let scale = (logs.sum::<f64>() / points.len() as f64).exp();
                    let ends = [y_span.end, y_span.start]
                        .map(|y| (scale / y).powi(2).clamp(x_span.start, x_span.end));
                    (shown(&ends.map(|x| (x, scale / x.sqrt()))), Vec::new())
                }
            };
            if let Line::WithSpread(..) = line {
                let ends = line.extent();
                chart
                    .draw_series(ends.chunks(2).map(|ends| {
                        PathElement::new(shown(ends), colour.mix(0.6).stroke_width(2))
                    }))?;
            }
            if is_dashed {
                chart.draw_series(DashedLineSeries::new(path, 6, 4, style))?;
            } else {
                chart.draw_series(LineSeries::new(path, style))?;
            }
            chart.draw_series(marks.into_iter().map(|at| Circle::new(at, 4, style.filled())))?;
        }
        Ok(())
    }
}

impl Line {
    /// What the axes must reach. A spread gives both ends of each bar.
    fn extent(&self) -> Points {
        match self {
            Self::Through(points) | Self::Dots(points) => points.clone(),
            Self::WithSpread(points, spreads) => {
                let ends =
                    |(&(x, y), spread): (&(f64, f64), &f64)| [(x, y - spread), (x, y + spread)];
                points.iter().zip(spreads).flat_map(ends).collect()
            }
            Self::Upright(at) => vec![(*at, f64::NAN)],
            Self::Diagonal | Self::InverseRoot => Vec::new(),
        }
    }
}

/// Evenly, keeping both ends.
fn thinned(points: Points) -> Points {
    if points.len() <= MOST_POINTS {
        return points;
    }
    (0..MOST_POINTS).map(|place| points[place * (points.len() - 1) / (MOST_POINTS - 1)]).collect()
}
