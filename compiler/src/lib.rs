//! Compile an ONNX policy into a haltere policy image.

mod binding;
mod check;
mod controller;
mod error;
mod ir;
mod joints;
mod limits;
mod lower;
mod network;
mod onnx;
pub mod spec;
mod text;

use std::path::Path;

use haltere_backend::binding::Part;
use haltere_backend::cost::{self, Cost, Cpu};
use haltere_backend::program::{Ports, Program};
use haltere_backend::{Coverage, Description, Precision, Runner};
use haltere_runtime::Interface;

pub use crate::binding::both_names;
use crate::check::ScoreSources;
pub use crate::check::hide_caught_panics;
use crate::controller::Controller;
pub use crate::error::Error;
use crate::ir::Ir;
pub use crate::lower::operators;
use crate::network::Network;
use crate::onnx::Model;
pub use crate::spec::Spec;
pub use crate::text::{lookalike_hint, printable, read_text};

/// What the user knows about a policy beyond its graph.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Wins, key by key, over a spec in the file's metadata, but changes no names or period.
    pub spec: Option<&'a Spec>,
    /// The plant. It fills in what no spec states, and lets the mapping be guessed.
    pub interface: Option<Interface<'a>>,
    /// The keys of the plant's observations, if they come as a dictionary. A graph's inputs are
    /// matched with them by name, and the image takes them in the graph's order.
    pub keys: &'a [Part],
    /// The tensors that hold the action, with commas between. `name[0:4]` is a slice of one.
    pub output: Option<&'a str>,
    /// Takes the most likely action of a graph that samples, instead of refusing it.
    pub deterministic: bool,
}

/// A policy that has passed the check.
pub struct Compiled {
    /// The `f32` image.
    pub image: Vec<u8>,
    /// What was chosen, a line each. The image carries them too.
    pub notes: Vec<String>,
    /// What the image was compared with, and how close it came.
    pub check: String,
    /// Whether the network has a memory of its own, beside its last actions and observations.
    pub is_recurrent: bool,
    controller: Controller,
    program: Program,
    ports: Ports,
}

/// Compiles an ONNX file, and checks the image against tract's run of the graph.
pub fn compile(path: &Path, options: &Options) -> Result<Compiled, Error> {
    compile_model(Model::parse(&onnx::read_file(path)?, path.parent())?, options)
}

/// Like [`compile`], for a file in memory that has no external weights.
pub fn compile_bytes(onnx: &[u8], options: &Options) -> Result<Compiled, Error> {
    compile_model(Model::parse(onnx, None)?, options)
}

fn compile_model(mut model: Model, options: &Options) -> Result<Compiled, Error> {
    let mut spec =
        options.spec.map_or_else(|| Ok(model.spec.clone()), |spec| spec.over(&model.spec))?;
    spec.output = options.output.map(String::from).or(spec.output);
    network::prepare(&mut model, &spec, options.deterministic);
    let model = &model;
    let network = Network::new(model, &spec, options.deterministic)?;
    joints::complete(&mut spec, &network, options.interface.as_ref())?;
    let observations = binding::observations(&network, &spec, options)?;
    let actions = binding::actions(&spec, options);
    let interface = options.interface.map(|task| Interface {
        observations: &observations,
        actions: &actions,
        ..task
    });
    binding::check_order(&network, &spec)?;
    let controller = Controller::new(&network, &spec, interface.as_ref())?;

    let ir = Ir::default();
    let (mut scores, mut is_recurrent) = (ScoreSources::default(), false);
    let wiring = controller.build(&ir, |input| {
        let (applied, values) = network.apply(&ir, input)?;
        scores = ScoreSources::find(model, &values, &applied.scores);
        is_recurrent = !applied.updates.is_empty();
        Ok(applied)
    })?;
    let (program, ports) = ir.emit(&wiring)?;

    let about =
        spec.about.as_ref().map(|text| format!("about: {}", text.replace(char::is_control, " ")));
    let mut compiled = Compiled {
        image: Vec::new(),
        notes: [Vec::from_iter(about), network.notes(), controller.notes()].concat(),
        check: String::new(),
        is_recurrent,
        controller,
        program,
        ports,
    };
    compiled.image = compiled.assemble(&Default::default())?;
    let mut runner = Runner::new(&compiled.image).map_err(haltere_backend::Error::Refused)?;
    if let Some(interface) = &interface {
        let image = runner.image();
        image
            .check_binds(interface)
            .map_err(|it| Error::Mismatch(it, both_names(it, image, interface)))?;
    }
    compiled.check = check::against_tract(&mut runner, &network, &compiled.controller, scores)?;
    Ok(compiled)
}

impl Compiled {
    /// Whether the mapping follows Stable-Baselines3's conventions because nobody stated one.
    pub fn is_mapping_guessed(&self) -> bool {
        self.controller.is_mapping_guessed()
    }

    /// The image at another precision. It is not compared with [`Self::image`]: `haltere-api` does that.
    pub fn assemble(&self, options: &haltere_backend::Options) -> Result<Vec<u8>, Error> {
        Ok(haltere_backend::assemble(&self.program, &self.ports, &self.description(), options)?)
    }

    /// What the policy itself says of each observation's range, beside what `rows` show.
    pub fn coverage(&self, rows: &[f32]) -> Result<Coverage, Error> {
        Ok(Coverage::new(&self.program, &self.ports, &self.description(), rows)?)
    }

    fn description(&self) -> Description<'_> {
        Description {
            observations: self.controller.observations.iter().collect(),
            actions: self.controller.followed_actions(),
            constants: &self.controller.constants,
            names_stated: self.controller.names_stated,
            period_us: self.controller.period_us,
            mapping: self.controller.mapping(),
            notes: self.notes.join("\n"),
        }
    }

    /// What `precision` would cost if no layer had to be kept wider. It needs no calibration.
    pub fn cost_at(&self, precision: Precision, cpu: Cpu) -> Result<Cost, Error> {
        let calibration = &check::mild_observations(&self.controller);
        let options = haltere_backend::Options {
            precision,
            calibration,
            i8_error_budget: f32::INFINITY,
            ..Default::default()
        };
        let runner =
            Runner::new(&self.assemble(&options)?).map_err(haltere_backend::Error::Refused)?;
        Ok(cost::estimate(runner.image(), cpu))
    }
}
