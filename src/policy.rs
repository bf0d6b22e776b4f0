//! The `POLICY` argument and its options: an image, or an ONNX file that is compiled on the spot.

use std::path::{Path, PathBuf};

use haltere_api::table::Matching;
use haltere_api::{Calibration, CompileOptions, Policy, Precision, Result, Task};

/// How to compile an ONNX file.
#[derive(clap::Args)]
#[command(next_help_heading = "Compiling an ONNX file")]
pub struct PolicyOptions {
    /// What the exporter left out: names, normalisation, history, action mapping, period
    #[arg(long, value_name = "FILE.toml")]
    spec: Option<PathBuf>,
    /// The graph output that holds the action, or several with commas between
    #[arg(long, value_name = "NAME")]
    output: Option<String>,
    /// Take the most likely action of a graph that samples its action
    #[arg(long)]
    deterministic: bool,
    /// The number format of dense layers; i16 and i8 need --env or --calibrate [default: f32]
    #[arg(long, value_name = "f32|i16|i8", value_parser = parse_precision)]
    precision: Option<Precision>,
    /// Observations to calibrate i16 or i8 on, in place of rollouts of --env
    #[arg(long, value_name = "OBSERVATIONS.csv")]
    calibrate: Option<PathBuf>,
    /// The worst error to accept from quantisation, as a share of the actions' deviation
    /// [default: 0.05 for i16; 0.1 for i8, or up to 0.25 about a pose]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f32>,
    /// Take the columns of a file of observations in order, whatever its header says
    #[arg(long)]
    by_position: bool,
}

fn parse_precision(text: &str) -> Result<Precision, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|_| "choose f32, i16 or i8".into())
}

impl PolicyOptions {
    pub fn matching(&self) -> Matching {
        if self.by_position { Matching::ByPosition } else { Matching::ByName }
    }

    pub fn read(&self) -> Result<CompileOptions> {
        Ok(CompileOptions {
            spec: self.spec.as_deref().map(haltere_api::read_spec).transpose()?,
            output: self.output.clone(),
            deterministic: self.deterministic,
            precision: self.precision,
            calibrate: self.calibrate.clone().map(|path| Calibration::File(path, self.matching())),
            tolerance: self.tolerance,
        })
    }

    /// The policy that `path` stands for. What the compiler chose goes to standard error.
    pub fn load(&self, path: &Path, task: Option<&Task>) -> Result<Policy> {
        let policy = Policy::open(path, &self.read()?, task)?;
        policy.notes().iter().for_each(|text| note!("{text}"));
        Ok(policy)
    }

    /// The same, for a command that takes the device's own policy if it is given none.
    pub fn load_if_given(
        &self,
        path: Option<&Path>,
        task: Option<&Task>,
    ) -> Result<Option<Policy>> {
        if path.is_none() {
            self.read()?.refuse_for("the policy on the device")?;
        }
        path.map(|path| self.load(path, task)).transpose()
    }
}
