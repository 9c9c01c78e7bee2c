//! The report's plots, as SVG.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::report::{ClipResults, Report, distinct};

/// The file of every plot that a report can have.
pub const FILES: [&str; 4] = ["speed.svg", "rate-distortion.svg", "split.svg", "stages.svg"];

const PANEL: (u32, u32) = (440, 320);
const PANELS_ACROSS: usize = 3;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which most colour-blind readers can tell apart.
const COLOURS: [(u8, u8, u8); 8] = [
    (80, 80, 80),
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (213, 94, 0),
    (0, 114, 178),
    (204, 121, 167),
    (200, 190, 40),
];

pub struct Plot {
    pub file: &'static str,
    pub title: &'static str,
    pub svg: String,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// How the points of a series are shown.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Dots,
    DottedLine,
    Line,
    /// Each point is a length and a row, and follows the series before it.
    Bars,
}

/// Panels with the same axes, and one legend.
struct Figure {
    title: &'static str,
    axes: [&'static str; 2],
    mark: Mark,
    panels: Vec<Panel>,
}

#[derive(Default)]
struct Panel {
    title: String,
    series: Vec<(String, Vec<(f64, f64)>)>,
    /// The label of each row of bars.
    rows: Vec<String>,
}

/// The plots that have something to show.
pub fn render(report: &Report) -> Result<Vec<Plot>> {
    let mut plots = Vec::new();
    for (file, mut figure) in FILES.into_iter().zip([speed, rate_distortion, split, stages].map(|make| make(report))) {
        figure.panels.iter_mut().for_each(|panel| panel.series.retain(|(_, points)| !points.is_empty()));
        figure.panels.retain(|panel| !panel.series.is_empty());
        if !figure.panels.is_empty() {
            plots.push(Plot { file, title: figure.title, svg: figure.draw()? });
        }
    }
    Ok(plots)
}

fn speed(report: &Report) -> Figure {
    let panel = |class| {
        let series = report.overall(Some(class)).into_iter();
        let series = series.map(|row| (row.encoder.into(), row.speed.zip(row.bd_rates[0]).into_iter().collect()));
        let is_synthetic = report.clips.iter().any(|clip| clip.synthetic);
        let title = format!("{}{}", class.name(), if is_synthetic { " (synthetic)" } else { "" });
        Panel { title, series: series.collect(), ..Panel::default() }
    };
    Figure {
        title: "Speed against BD-rate: lower right is better",
        axes: ["speed, times the anchor's", "BD-rate, %"],
        mark: Mark::Dots,
        panels: report.classes().into_iter().map(panel).collect(),
    }
}

fn rate_distortion(report: &Report) -> Figure {
    let panel = |clip: &ClipResults| {
        let megabits = |bytes: u64| bytes as f64 * 8e-6 * clip.frame_rate / clip.frames as f64;
        let series = clip.encodes.iter().map(|encode| {
            (encode.encoder.clone(), encode.curve.iter().map(|point| (megabits(point.bytes), point.psnr)).collect())
        });
        Panel { title: clip.title(), series: series.collect(), ..Panel::default() }
    };
    let panels = report.clips.iter().map(panel).collect();
    Figure { title: "Rate and distortion", axes: ["Mb/s", "YUV PSNR, dB"], mark: Mark::DottedLine, panels }
}

fn split(report: &Report) -> Figure {
    let panel = |clip: &ClipResults| {
        let encodes = clip.encodes.iter().map(|encode| (encode.encoder.clone(), &encode.splits));
        let searches =
            clip.searches.iter().map(|row| (format!("search: {} on {}", row.name, row.backend), &row.splits));
        let series = encodes.chain(searches).filter(|(_, splits)| splits.iter().any(|&share| share > 0.0));
        let over_time = |splits: &[f32]| (1..).zip(splits).map(|(at, &share)| (f64::from(at), share.into())).collect();
        Panel {
            title: clip.title(),
            series: series.map(|(name, splits)| (name, over_time(splits))).collect(),
            rows: vec![],
        }
    };
    let (axes, panels) =
        (["inter picture", "exhaustive share of the window"], report.clips.iter().map(panel).collect());
    Figure { title: "The split over time", axes, mark: Mark::Line, panels }
}

fn stages(report: &Report) -> Figure {
    let panel = |clip: &ClipResults| {
        let ours: Vec<_> = clip.encodes.iter().filter(|encode| !encode.stages.is_empty()).collect();
        let series = clip.stage_names().into_iter().map(|stage| {
            let bars = (0..).zip(&ours).map(|(row, encode)| (clip.stage_milliseconds(encode, stage), f64::from(row)));
            (stage.into(), bars.collect())
        });
        Panel {
            title: clip.title(),
            series: series.collect(),
            rows: ours.iter().map(|row| row.encoder.clone()).collect(),
        }
    };
    let panels = report.clips.iter().map(panel).collect();
    Figure { title: "Where the time goes", axes: ["ms a frame, over all threads", ""], mark: Mark::Bars, panels }
}

impl Figure {
    fn draw(&self) -> Result<String> {
        let names = distinct(self.panels.iter().flat_map(|panel| &panel.series).map(|(name, _)| name.as_str()));
        let grid = (self.panels.len().div_ceil(PANELS_ACROSS), self.panels.len().min(PANELS_ACROSS));
        let (width, height) = (grid.1 as u32 * PANEL.0, (grid.0 as u32 * PANEL.1).max(20 * names.len() as u32 + 40));
        let legend_width = 40 + 7 * names.iter().map(|name| name.len() as u32).max().unwrap_or_default();
        let mut svg = String::new();
        {
            let page = SVGBackend::with_string(&mut svg, (width + legend_width, height + 40)).into_drawing_area();
            page.fill(&WHITE)?;
            let (panels, legend) = page.margin(10, 0, 0, 0).titled(self.title, (FONT, 22))?.split_horizontally(width);
            for (panel, area) in self.panels.iter().zip(panels.split_evenly(grid)) {
                self.draw_panel(panel, &area, &names)?;
            }
            for (index, name) in names.iter().enumerate() {
                let y = 40 + 20 * index as i32;
                legend.draw(&Circle::new((8, y + 5), 5, style(index)))?;
                legend.draw(&Text::new(*name, (20, y), (FONT, 15)))?;
            }
            page.present()?;
        }
        Ok(svg)
    }

    fn draw_panel(&self, panel: &Panel, area: &Area, names: &[&str]) -> Result<()> {
        let (across, up) = self.ranges(panel);
        let mut chart = ChartBuilder::on(area)
            .caption(&panel.title, (FONT, 18))
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(if self.mark == Mark::Bars { 4 } else { 52 })
            .build_cartesian_2d(across, up)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(self.axes[0])
            .y_desc(self.axes[1])
            .label_style((FONT, 15))
            .x_labels(7)
            .y_labels(7)
            .max_light_lines(0);
        if self.mark == Mark::Bars {
            mesh.disable_y_mesh().disable_y_axis();
        }
        if self.mark == Mark::Line {
            mesh.x_label_formatter(&|picture| picture.to_string());
        }
        mesh.bold_line_style(BLACK.mix(0.1)).draw()?;

        let mut starts = vec![0.0; panel.rows.len()];
        for (name, points) in &panel.series {
            let style = style(names.iter().position(|known| known == name).unwrap_or_default());
            if matches!(self.mark, Mark::Line | Mark::DottedLine) {
                draw_line(&mut chart, points, style)?;
            }
            match self.mark {
                Mark::Bars => draw_bars(&mut chart, points, &mut starts, style)?,
                Mark::Line => {}
                _ => {
                    let radius = if self.mark == Mark::Dots { 6 } else { 3 };
                    chart.draw_series(points.iter().map(|&point| Circle::new(point, radius, style)))?;
                }
            }
        }
        let labels =
            (0..).zip(&panel.rows).map(|(row, name)| Text::new(name.clone(), (0.0, -f64::from(row)), (FONT, 15)));
        chart.draw_series(labels)?;
        Ok(())
    }

    fn ranges(&self, panel: &Panel) -> (Range<f64>, Range<f64>) {
        let points = || panel.series.iter().flat_map(|(_, points)| points);
        let right = points().map(|point| point.0).fold(1e-6, f64::max);
        match self.mark {
            Mark::Bars => {
                let length = |row: usize| panel.series.iter().map(|(_, points)| points[row].0).sum();
                (0.0..1.05 * (0..panel.rows.len()).map(length).fold(1e-6, f64::max), -(panel.rows.len() as f64)..0.0)
            }
            Mark::Line => (0.0..right, -0.03..1.03),
            Mark::Dots | Mark::DottedLine => {
                let (low, high) = points().fold((f64::MAX, f64::MIN), |(low, high), p| (low.min(p.1), high.max(p.1)));
                let margin = (0.08 * (high - low)).max(0.2);
                (0.0..1.08 * right, low - margin..high + margin)
            }
        }
    }
}

/// A line cannot be hollow, so it is dashed instead.
fn draw_line(chart: &mut Chart, points: &[(f64, f64)], style: ShapeStyle) -> Result<()> {
    let (points, stroke) = (points.iter().copied(), style.color.stroke_width(2));
    if style.filled {
        chart.draw_series(LineSeries::new(points, stroke))?;
    } else {
        chart.draw_series(DashedLineSeries::new(points, 6, 6, stroke))?;
    }
    Ok(())
}

/// Adds a length to each row's bar, which lies under the row's label.
fn draw_bars(chart: &mut Chart, points: &[(f64, f64)], starts: &mut [f64], style: ShapeStyle) -> Result<()> {
    let label_height = (0.07 * starts.len() as f64).min(0.6);
    chart.draw_series(points.iter().zip(starts).map(|(&(length, row), start)| {
        let from = std::mem::replace(start, *start + length);
        Rectangle::new([(from, -row - label_height), (*start, -row - 0.9)], style.filled())
    }))?;
    Ok(())
}

/// When the colours run out, they come again hollow.
fn style(index: usize) -> ShapeStyle {
    let (red, green, blue) = COLOURS[index % COLOURS.len()];
    ShapeStyle { color: RGBColor(red, green, blue).into(), filled: index < COLOURS.len(), stroke_width: 2 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_whose_colour_is_taken_is_dashed() {
        let strokes_in_the_first_colour = |lines: usize| {
            let series = (0..lines).map(|line| (line.to_string(), vec![(0.0, 0.0), (1.0, 1.0)])).collect();
            let panels = vec![Panel { series, ..Panel::default() }];
            let svg = Figure { title: "", axes: ["", ""], mark: Mark::Line, panels }.draw().unwrap();
            svg.lines().filter(|element| element.starts_with("<polyline") && element.contains("#505050")).count()
        };
        assert_eq!(strokes_in_the_first_colour(COLOURS.len()), 1);
        assert!(strokes_in_the_first_colour(COLOURS.len() + 1) > 10);
    }
}
