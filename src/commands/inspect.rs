//! `haltere inspect`: what a policy reads, does and costs.

use std::path::PathBuf;

use anyhow::Result;
use haltere_backend::Precision;
use haltere_backend::cost::{self, Cost, Cpu};
use haltere_runtime::{Channel, Features, Image};
use serde_json::json;

use crate::policy::{self, Loaded, PolicyOptions, precision_name};
use crate::task::OptionalTask;

/// Show what a policy reads and commands, and its flash, RAM and cycles
#[derive(clap::Args)]
#[command(after_help = "Examples:
  haltere inspect policy.hlt
  haltere inspect policy.onnx --json")]
pub struct Args {
    /// An image, or an ONNX file, for which the cost of each precision is shown too
    policy: PathBuf,
    /// The chip whose cycles are modelled
    #[arg(long, default_value = "m4", value_parser = ["m4"], ignore_case = true)]
    cpu: String,
    #[command(flatten)]
    task: OptionalTask,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyOptions,
}

/// Everything that is shown.
struct Report<'a> {
    image: &'a Image<'a>,
    loaded: &'a Loaded,
    cost: Cost,
    /// What each precision would cost, where the ONNX file is at hand.
    precisions: Vec<(Precision, Cost)>,
    mean_return: Option<f64>,
}

pub fn run(args: Args) -> Result<()> {
    let task = args.task.open()?;
    let mut loaded = policy::open(&args.policy, &args.options, task.as_ref())?;
    let mean_return = task.map(|task| loaded.mean_return(&task)).transpose()?;
    let (image, cpu) = (loaded.image(), Cpu::M4);
    let cost_at = |precision| match &loaded.check {
        Some(check) if check.precision == precision => {
            Some((precision, cost::estimate(image, cpu)))
        }
        _ => Some((precision, loaded.compiled.as_ref()?.cost_at(precision, cpu).ok()?)),
    };
    let precisions =
        [Precision::F32, Precision::I16, Precision::I8].into_iter().filter_map(cost_at).collect();
    let report = Report {
        image,
        loaded: &loaded,
        cost: cost::estimate(image, cpu),
        precisions,
        mean_return,
    };
    let text = if args.json { report.json(&args.cpu).to_string() } else { report.text() };
    Ok(outln!("{text}")?)
}

impl Report<'_> {
    fn precision(&self) -> Precision {
        match self.image.needs() {
            needs if needs.contains(Features::I8) => Precision::I8,
            needs if needs.contains(Features::I16) => Precision::I16,
            _ => Precision::F32,
        }
    }

    fn notes(&self) -> Vec<String> {
        let mut notes: Vec<_> = self.image.notes().lines().map(String::from).collect();
        notes.extend(self.loaded.compiled.iter().map(|compiled| compiled.proof.clone()));
        notes.extend(self.loaded.check.iter().flat_map(policy::Check::notes));
        notes
    }

    fn commands(&self) -> impl Iterator<Item = &[f32]> {
        self.image.commands().chunks(self.image.actions().len().max(1))
    }

    fn json(&self, cpu: &str) -> serde_json::Value {
        let Self { image, cost, .. } = self;
        let precisions = self.precisions.iter().map(|(precision, cost)| {
            let Cost { flash_bytes, ram_bytes, worst_case_cycles, .. } = cost;
            let cost = json!({
                "flash_bytes": flash_bytes,
                "ram_bytes": ram_bytes,
                "worst_case_cycles": worst_case_cycles,
            });
            (precision_name(*precision), cost)
        });
        json!({
            "id": format!("{:08x}", image.id()),
            "precision": self.precision(),
            "needs": image.needs().names().collect::<Vec<_>>(),
            "mapping": image.mapping(),
            "period_us": image.period_us(),
            "observations": image.observations().collect::<Vec<_>>(),
            "actions": image.actions().collect::<Vec<_>>(),
            "commands": self.commands().collect::<Vec<_>>(),
            "notes": self.notes(),
            "cpu": cpu.to_lowercase(),
            "flash_bytes": cost.flash_bytes,
            "ram_bytes": cost.ram_bytes,
            "state_bytes": size_of::<f32>() * image.state_len(),
            "worst_case_cycles": cost.worst_case_cycles,
            "layers": cost.layers,
            "precisions": precisions.collect::<serde_json::Map<_, _>>(),
            "quantisation": self.loaded.check,
            "mean_return": self.mean_return,
        })
    }

    fn text(&self) -> String {
        let Self { image, cost, .. } = self;
        let needs = image.needs().names().collect::<Vec<_>>().join(", ");
        let period = image.period_us().map(|us| format!("{} ms", f64::from(us) / 1e3));
        let mut summary = vec![
            format!("image: {:08x}, at {}", image.id(), precision_name(self.precision())),
            format!(
                "runtime features: {}",
                if needs.is_empty() { "none beyond the core" } else { &needs }
            ),
            format!("period: {}", period.as_deref().unwrap_or("not stated")),
            format!("flash: {} bytes", cost.flash_bytes),
            format!(
                "RAM: {} bytes, of which state {}",
                cost.ram_bytes,
                size_of::<f32>() * image.state_len()
            ),
            format!("step: at most {} modelled cycles on a Cortex-M4F", cost.worst_case_cycles),
        ];
        summary.extend(self.notes().iter().map(|note| printable(note)));
        summary.extend(self.mean_return.map(|mean| format!("mean return: {mean:.1}")));

        let stated = |value: Option<f32>| value.map_or("-".into(), |value| value.to_string());
        let action = |(index, it): (usize, Channel)| {
            [channel((index, it)), vec![stated(it.safe), stated(it.max_rate)]].concat()
        };
        let commands = self
            .commands()
            .enumerate()
            .map(|(choice, row)| vec![choice.to_string(), format!("{row:?}")]);
        let layers = cost.layers.iter().map(|it| {
            vec![
                it.label.clone(),
                it.operation.clone(),
                it.weight_bytes.to_string(),
                it.worst_case_cycles.to_string(),
            ]
        });
        let precisions = self.precisions.iter().map(|(precision, it)| {
            vec![
                precision_name(*precision),
                it.flash_bytes.to_string(),
                it.ram_bytes.to_string(),
                it.worst_case_cycles.to_string(),
            ]
        });
        let mut sections = vec![
            summary.join("\n"),
            table(
                &["#", "observation", "unit", "range"],
                image.observations().enumerate().map(channel),
            ),
            table(
                &["#", "action", "unit", "range", "safe", "most change a second"],
                image.actions().enumerate().map(action),
            ),
            table(&["choice", "commands"], commands),
            table(&["layer", "operation", "weight bytes", "cycles"], layers),
            table(&["precision", "flash", "RAM", "cycles"], precisions),
        ];
        sections.push(match self.precisions.is_empty() {
            true => "Inspect the ONNX file to see what the other precisions would cost.".into(),
            false => "Calibration may keep sensitive layers of i8 at i16.".into(),
        });
        sections.retain(|section| !section.is_empty());
        sections.join("\n\n")
    }
}

fn channel((index, channel): (usize, Channel)) -> Vec<String> {
    let whole = if channel.discrete { ", whole" } else { "" };
    let range = match (channel.low, channel.high) {
        (f32::NEG_INFINITY, f32::INFINITY) => format!("any{whole}"),
        (low, high) => format!("{low} to {high}{whole}"),
    };
    vec![index.to_string(), channel.name.into(), channel.unit.into(), range]
}

/// An image's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Aligned columns, or nothing if there are no rows.
fn table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let titles = titles.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<String>> = std::iter::once(titles).chain(rows).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count().min(60)).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{:width$}", printable(cell)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    if rows.len() == 1 {
        String::new()
    } else {
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
