//! The report as Markdown.

use crate::balancing::BALANCER;
use crate::plots::Plot;
use crate::report::{ClipResults, Report, Search, Spread, distinct};

const BD_RATE_HEADINGS: &str = "BD-rate, YUV | Luma | SSIM";
const MISSING: &str = "-";

/// The whole report, showing these plots.
pub fn render(report: &Report, plots: &[Plot]) -> String {
    let mut blocks = vec!["# hevc-me benchmark".into(), setting(report), format!("    {}", command(&report.arguments))];
    if report.clips.iter().any(|clip| clip.synthetic) {
        blocks
            .push("The clips are **synthetic**: made-up motion over one real frame. Real footage will differ.".into());
    }
    if let Some(anchor) = report.anchor.as_ref().filter(|_| !report.encoders().is_empty()) {
        blocks.extend(["## Summary".into(), legend(anchor), summary(report)]);
    }
    blocks.extend(plots.iter().map(|plot| format!("![{}]({})", plot.title, plot.file)));
    for class in report.classes() {
        blocks.push(format!("## Class: {}", class.name()));
        blocks.extend(report.clips.iter().filter(|clip| clip.class == class).flat_map(clip_blocks));
    }
    if !report.not_run.is_empty() {
        let lines = report.not_run.iter().map(|entry| format!("- {}: {}", escape(&entry.what), escape(&entry.why)));
        blocks.extend(["## Not run".into(), lines.collect::<Vec<_>>().join("\n")]);
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn setting(report: &Report) -> String {
    let host = &report.host;
    let memory = host.memory_bytes as f64 / f64::from(1 << 30);
    let mut lines = vec![format!("Processor: {}, {} cores, {memory:.0} GiB", host.processor, host.cores)];
    lines.extend(host.devices.iter().map(|(backend, device)| format!("The {backend} backend: {device}")));
    lines.push(format!("System: {}", host.system));
    lines.extend(report.programs.iter().map(|(name, version)| format!("{name}: {version}")));
    lines.iter().map(|line| format!("- {}\n", escape(line))).collect::<String>() + "\nThe command:"
}

fn legend(anchor: &str) -> String {
    format!(
        "Speed and BD-rate are relative to **{anchor}**. Speed is that of the whole process at equal PSNR. BD-rate is the \
         extra bits at equal quality, so less is better. Timings are medians, with the least and the most in brackets."
    )
}

fn summary(report: &Report) -> String {
    let classes = report.classes();
    let groups = (classes.len() > 1).then_some(None).into_iter().chain(classes.into_iter().map(Some));
    let rows = groups.flat_map(|class| {
        report.overall(class).into_iter().filter(|row| row.speed.is_some()).map(move |row| {
            let name = class.map_or("**all**", |class| class.name());
            format!("{name} | {} | {} | {}", row.encoder, times(row.speed), row.bd_rates.map(percent).join(" | "))
        })
    });
    table(2, &format!("Class | Encoder | Speed | {BD_RATE_HEADINGS}"), rows)
}

fn clip_blocks(clip: &ClipResults) -> Vec<String> {
    let mut facts = format!("{}x{}, {} bits", clip.width, clip.height, clip.depth);
    if !clip.encodes.is_empty() {
        facts += &format!(", {} frames, timed on {}", clip.frames, clip.timed_frames);
    }
    let mut blocks = vec![format!("### {}", escape(&clip.title())), facts + ".", encodes(clip), stages(clip)];
    for name in distinct(clip.searches.iter().map(|search| search.table)) {
        blocks.push(searches(name, clip.searches.iter().filter(|search| search.table == name)));
        if name == BALANCER {
            blocks.push("The balancer's times include a stand-in for the coder, which keeps every core busy.".into());
        }
    }
    let facts = clip.device_facts.iter();
    let facts = facts.map(|fact| format!("{} | {} | {} {}", fact.name, fact.backend, figure(fact.value), fact.unit));
    blocks.push(table(2, "Device | Backend | Measured", facts));
    blocks
}

fn encodes(clip: &ClipResults) -> String {
    let rows = clip.encodes.iter().map(|row| {
        format!(
            "{} | {} | {} | {} | {:.1} | {} MB | {}",
            row.encoder,
            spread(row.fps),
            times(row.speed),
            [row.bd_rate, row.bd_rate_luma, row.bd_rate_ssim].map(percent).join(" | "),
            row.cores_busy,
            row.peak_memory_bytes / 1_000_000,
            row.timed_setting,
        )
    });
    table(1, &format!("Encoder | fps | Speed | {BD_RATE_HEADINGS} | Cores busy | Peak memory | CRF or QP"), rows)
}

fn stages(clip: &ClipResults) -> String {
    let names = clip.stage_names();
    let rows = clip.encodes.iter().filter(|row| !row.stages.is_empty()).map(|row| {
        let cells: Vec<_> = names.iter().map(|stage| figure(clip.stage_milliseconds(row, stage))).collect();
        format!("{} | {}", row.encoder, cells.join(" | "))
    });
    table(1, &format!("Stages, ms a frame over all threads | {}", names.join(" | ")), rows)
}

fn searches<'a>(name: &str, rows: impl Iterator<Item = &'a Search>) -> String {
    let rows = rows.map(|row| {
        format!(
            "{} | {} | {} | {} | {} | {} | {} | {} | {}",
            row.name,
            row.backend,
            spread(row.milliseconds),
            optional(row.kernel_milliseconds, figure),
            times(row.speed_over_tz),
            times(row.speed_over_cpu_exhaustive),
            optional(row.ceiling_share, |share| format!("{:.0}%", 100.0 * share)),
            excess(row.cost_ratio),
            excess(row.time_over_best_pinned),
        )
    });
    let figures = "ms a picture | Kernel, ms | Over TZ | Over CPU exhaustive | Of SAD ceiling | Match cost";
    table(2, &format!("Search: {name} | Backend | {figures} | Time against best pinned"), rows)
}

/// A table whose first `labels` columns are text and the others figures. Empty columns and tables are left out.
fn table(labels: usize, headings: &str, rows: impl Iterator<Item = String>) -> String {
    let cells = |row: &str| row.split(" | ").map(String::from).collect::<Vec<_>>();
    let (headings, rows) = (cells(headings), rows.map(|row| cells(&row)).collect::<Vec<_>>());
    let rule = (0..headings.len()).map(|column| if column < labels { "---" } else { "---:" }.into()).collect();
    let shown: Vec<_> = (0..headings.len()).filter(|&column| rows.iter().any(|row| row[column] != MISSING)).collect();
    let line = |row: &Vec<String>| shown.iter().fold("|".to_owned(), |line, &column| line + " " + &row[column] + " |");
    let lines: Vec<_> = [headings, rule].iter().chain(&rows).map(line).collect();
    if rows.is_empty() { String::new() } else { lines.join("\n") }
}

/// Three significant digits, or more before the point.
fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 5.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

fn spread(Spread { median, least, most }: Spread) -> String {
    if least == most { figure(median) } else { format!("{} ({} to {})", figure(median), figure(least), figure(most)) }
}

fn optional(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or_else(|| MISSING.into(), show)
}

fn times(ratio: Option<f64>) -> String {
    optional(ratio, |ratio| figure(ratio) + "x")
}

fn percent(value: Option<f64>) -> String {
    optional(value, |value| format!("{value:+.1}%"))
}

fn excess(ratio: Option<f64>) -> String {
    percent(ratio.map(|ratio| 100.0 * (ratio - 1.0)))
}

/// Text that stays text on one line.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\`*_[]<>|&#~$@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

/// One line that a POSIX shell would read as these arguments.
fn command(arguments: &[String]) -> String {
    let quoted = |argument: &String| {
        let is_bare = !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || "-_./,=:+".contains(c));
        if is_bare { format!(" {argument}") } else { format!(" '{}'", argument.replace('\'', r"'\''")) }
    };
    format!("hevc-me{}", arguments.iter().map(quoted).collect::<String>().replace(char::is_control, "?"))
}
