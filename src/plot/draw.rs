//! Draws a plot with `plotters`.

use std::collections::HashSet;
use std::io::Error;

use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;

use super::scale::Scale;
use super::{Plot, Series, Style};

type Chart<'a, 'svg> = ChartContext<'a, SVGBackend<'svg>, Cartesian2d<Scale, Scale>>;
type Drawn = Result<(), DrawingAreaErrorKind<Error>>;

const SIZE: (u32, u32) = (720, 480);
const FONT: &str = "sans-serif";
/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const GREY: RGBColor = RGBColor(110, 110, 110);
/// A series with more points than this is a cloud, and takes smaller markers.
const CLOUD: usize = 100;

pub(super) fn plot(plot: &Plot, svg: &mut String) -> Drawn {
    let points =
        || plot.series.iter().flat_map(|it| it.points.iter().chain(&it.outline).chain(&it.band));
    let bar_ends = plot.series.iter().flat_map(Series::bars).flat_map(|(_, low, high)| [low, high]);
    let x = Scale::covering(&plot.x, points().map(|point| point.0));
    let y = Scale::covering(&plot.y, points().map(|point| point.1).chain(bar_ends));
    let corner = emptiest_corner(points().map(|point| (x.share(point.0), y.share(point.1))));

    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(printable(&plot.title), (FONT, 22))
        .margin(16)
        .x_label_area_size(46)
        .y_label_area_size(72)
        .build_cartesian_2d(x, y)?;
    chart
        .configure_mesh()
        .x_desc(printable(&plot.x.label))
        .y_desc(printable(&plot.y.label))
        .label_style((FONT, 15))
        .axis_desc_style((FONT, 17))
        .bold_line_style(BLACK.mix(0.08))
        .draw()?;

    let mut colours = COLOURS.into_iter().cycle();
    for series in &plot.series {
        let colour = (series.style != Style::Reference).then(|| colours.next()).flatten();
        draw_series(&mut chart, plot, series, colour.unwrap_or(GREY))?;
    }
    chart
        .configure_series_labels()
        .position(corner)
        .label_font((FONT, 16))
        .background_style(WHITE.mix(0.85))
        .border_style(BLACK.mix(0.2))
        .draw()?;
    area.present()
}

fn draw_series(chart: &mut Chart<'_, '_>, plot: &Plot, series: &Series, colour: RGBColor) -> Drawn {
    let is_shown = |&(x, y): &(f64, f64)| plot.x.shows(x) && plot.y.shows(y);
    let mut points: Vec<_> = series.points.iter().copied().filter(is_shown).collect();
    let stroke = colour.stroke_width(if series.style == Style::Reference { 1 } else { 2 });
    let radius = if points.len() > CLOUD { 2 } else { 4 };

    let band = Vec::from_iter(series.band.iter().copied().filter(is_shown));
    chart.draw_series((!band.is_empty()).then(|| Polygon::new(band, colour.mix(0.18))))?;

    let floor = chart.y_range().start;
    let bars = series.bars().filter(|&(x, _, high)| is_shown(&(x, high)));
    chart.draw_series(
        bars.map(|(x, low, high)| PathElement::new([(x, low.max(floor)), (x, high)], colour)),
    )?;

    let outline = series.outline.iter().copied().filter(is_shown);
    chart.draw_series(LineSeries::new(outline, stroke))?;

    // A line of one point would not show.
    if matches!(series.style, Style::Points | Style::MarkedLine) || points.len() == 1 {
        let mut covered = HashSet::new();
        let uncovered = points.iter().filter(|point| {
            let (x, y) = chart.backend_coord(point);
            covered.insert((x / radius, y / radius))
        });
        let markers: Vec<_> =
            uncovered.map(|&point| Circle::new(point, radius, colour.filled())).collect();
        chart.draw_series(markers)?;
    }

    let name = printable(&series.name);
    if series.style == Style::Points {
        let entry = chart.draw_series(Vec::<Circle<_, i32>>::new())?.label(name);
        entry.legend(move |(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
    } else {
        points.dedup_by_key(|point| chart.backend_coord(point));
        let entry = chart.draw_series(LineSeries::new(points, stroke))?.label(name);
        entry.legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], stroke));
    }
    Ok(())
}

/// Where the legend hides the fewest points. They are given as shares of the axes.
fn emptiest_corner(points: impl Iterator<Item = (f64, f64)>) -> SeriesLabelPosition {
    use SeriesLabelPosition::{LowerLeft, LowerRight, UpperLeft, UpperRight};
    let mut corners = [(UpperRight, 0), (UpperLeft, 0), (LowerRight, 0), (LowerLeft, 0)];
    for (x, y) in points.filter(|(x, y)| (x - 0.5).abs() > 0.1 && (y - 0.5).abs() > 0.2) {
        corners[2 * usize::from(y < 0.5) + usize::from(x < 0.5)].1 += 1;
    }
    corners.into_iter().min_by_key(|&(_, points)| points).map_or(UpperRight, |(corner, _)| corner)
}

/// `plotters` escapes markup, but XML has no way to write most control characters.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
