//! Seeded programs: networks, and each operator alone.

use haltere_backend::program::*;
use haltere_backend::{Description, Options, Precision, assemble};
use haltere_runtime::format::Derived;
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};
use haltere_runtime::{Channel, Mapping};
use rand::prelude::*;

pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

pub const ELU: Curve = Curve::Elu { alpha: 1.0, gain: 1.0 };
pub const CURVES: [Curve; 9] = [
    Curve::Tanh,
    Curve::Sigmoid,
    Curve::Silu,
    Curve::Gelu,
    Curve::GeluTanh,
    Curve::Mish,
    Curve::Softplus,
    ELU,
    Curve::Elu { alpha: 1.673_263_2, gain: 1.050_701 },
];

pub fn uniform(random: &mut Random, len: usize, reach: f32) -> Vec<f32> {
    (0..len).map(|_| random.random_range(-reach..reach)).collect()
}

/// A program under construction. Its action is the latest result.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub program: Program,
    pub ports: Ports,
}

impl Case {
    pub fn new(name: impl Into<String>, observations: usize) -> Self {
        let mut program = Program::default();
        let observation = program.add(Buffer::Scratch(observations)).take(observations);
        let ports = Ports {
            observation,
            action: observation,
            applied_action: None,
            hidden: None,
            preferences: None,
            commands: None,
        };
        Self { name: name.into(), program, ports }
    }

    /// Appends `op(out, latest)`, which writes `len` numbers.
    pub fn then(mut self, len: usize, op: impl FnOnce(Place, Slice) -> Op) -> Self {
        let out = self.program.add(Buffer::Scratch(len));
        let label = format!("node {}", self.program.steps().len());
        self.program.push(label, op(out, self.ports.action));
        self.ports.action = out.take(len);
        self
    }

    pub fn dense(self, layer: Weights) -> Self {
        self.then(layer.outputs(), |out, input| Op::Dense {
            out,
            input: input.start,
            rows: 1,
            layer,
        })
    }

    /// A curve, or ReLU for `None`.
    pub fn activate(self, curve: Option<Curve>) -> Self {
        let len = self.ports.action.len;
        self.then(len, |out, input| match curve {
            Some(curve) => Op::Curve { out, input, curve },
            None => Op::Unary { out, input, op: UnaryOp::Relu },
        })
    }

    pub fn by_constants(mut self, op: BinaryOp, values: Vec<f32>) -> Self {
        let shape = vec![values.len()];
        let b = View::contiguous(self.program.add(Buffer::Constant(values)), &shape);
        self.then(shape[0], |out, a| Op::Binary {
            out,
            a: View::contiguous(a.start, &shape),
            b,
            shape,
            op,
        })
    }

    /// Appends layers of these sizes, with an activation between each two.
    pub fn layers(mut self, random: &mut Random, sizes: &[usize], curve: Option<Curve>) -> Self {
        for (index, &outputs) in sizes.iter().enumerate() {
            if index > 0 {
                self = self.activate(curve);
                self.ports.hidden = Some(self.ports.action);
            }
            let inputs = self.ports.action.len;
            self = self.dense(weights(random, inputs, outputs));
        }
        self
    }

    pub fn network(random: &mut Random, sizes: &[usize], curve: Option<Curve>) -> Self {
        Self::new(format!("{sizes:?} {curve:?}"), sizes[0]).layers(random, &sizes[1..], curve)
    }

    pub fn rows(&self, random: &mut Random, rows: usize) -> Vec<f32> {
        uniform(random, rows * self.ports.observation.len, 2.0)
    }

    pub fn description(&self) -> Description<'static> {
        Description {
            observations: vec![Channel::unbounded("x"); self.ports.observation.len],
            actions: vec![Channel::unbounded("y"); self.ports.action.len],
            names_stated: false,
            period_us: None,
            mapping: Mapping::None,
            constants: &[],
            notes: String::new(),
        }
    }

    pub fn image(&self) -> Vec<u8> {
        self.quantized(Precision::F32, &[])
    }

    pub fn quantized(&self, precision: Precision, calibration: &[f32]) -> Vec<u8> {
        self.assembled(&Options { precision, calibration, ..Options::default() })
    }

    pub fn assembled(&self, options: &Options) -> Vec<u8> {
        assemble(&self.program, &self.ports, &self.description(), options)
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }
}

/// He initialisation, so that activations keep their size from layer to layer.
pub fn weights(random: &mut Random, inputs: usize, outputs: usize) -> Weights {
    let weights = uniform(random, inputs * outputs, (6.0 / inputs as f32).sqrt());
    Weights { weights, bias: uniform(random, outputs, 0.2) }
}

/// A random network, whose sizes reach every block width and remainder.
pub fn any_network(random: &mut Random, widest: usize) -> Case {
    let sizes: Vec<usize> =
        (0..random.random_range(2..5)).map(|_| random.random_range(1..=widest)).collect();
    let curve = CURVES.choose(random).copied().filter(|_| random.random());
    Case::network(random, &sizes, curve)
}

const OBSERVATIONS: usize = 96;

/// A view of the observation: contiguous, or with strides that skip, repeat and reverse.
fn any_view(random: &mut Random, observation: Slice, shape: &[usize]) -> View {
    if shape.iter().product::<usize>() <= observation.len && random.random() {
        return View::contiguous(observation.start, shape);
    }
    let strides: Vec<isize> =
        shape.iter().map(|_| random.random_range(-2..=2i32) as isize).collect();
    let behind =
        shape.iter().zip(&strides).map(|(size, stride)| (size - 1) * stride.min(&0).unsigned_abs());
    View {
        start: observation.start.skip(behind.sum::<usize>() + random.random_range(0..4)),
        strides,
    }
}

fn any_shape(random: &mut Random) -> Vec<usize> {
    let rank = random.random_range(1..=5);
    (0..rank).map(|_| random.random_range(1..=if rank == 1 { 40 } else { 8 - rank })).collect()
}

fn any_window(random: &mut Random) -> Window {
    let [input, kernel, stride, dilation, output] =
        [6, 3, 2, 2, 4].map(|most| random.random_range(1..=most));
    Window { input, output, kernel, stride, dilation, pad_before: random.random_range(0..3) }
}

/// One case for each operator, with random sizes.
pub fn each_operator(random: &mut Random) -> Vec<Case> {
    let start = |name: &dyn std::fmt::Debug| Case::new(format!("{name:?}"), OBSERVATIONS);
    let mut cases = Vec::new();
    for &op in UnaryOp::ALL {
        let len = random.random_range(1..20);
        let mut case = start(&op).then(len, |out, x| Op::Unary {
            out,
            input: x.start.take(len),
            op: UnaryOp::Abs,
        });
        if !matches!(op, UnaryOp::Sqrt | UnaryOp::Log | UnaryOp::Log1P) {
            case.ports.action = case.ports.observation.start.take(len);
        }
        cases.push(case.then(len, |out, input| Op::Unary { out, input, op }));
    }
    for &op in BinaryOp::ALL {
        let shape = any_shape(random);
        let case = match op {
            BinaryOp::Pow => start(&op).activate(Some(Curve::Sigmoid)),
            _ => start(&op),
        };
        cases.push(case.then(shape.iter().product(), |out, x| {
            let (a, b) = (any_view(random, x, &shape), any_view(random, x, &shape));
            Op::Binary { out, a, b, shape, op }
        }));
    }
    for &op in ReduceOp::ALL {
        let [outer, len, inner] = [3, 10, 3].map(|most| random.random_range(1..=most));
        cases.push(start(&op).then(outer * inner, |out, x| Op::Reduce {
            out,
            input: x.start,
            outer,
            len,
            inner,
            op,
        }));
    }
    let (len, curve) = (random.random_range(1..40), *CURVES.choose(random).unwrap());
    cases.push(start(&curve).then(len, |out, x| Op::Curve {
        out,
        input: x.start.take(len),
        curve,
    }));

    let (mut rescale, len) = (start(&"Rescale"), random.random_range(1..30));
    rescale.ports.action.len = len;
    for &op in &BinaryOp::ALL[..6] {
        let op = if random.random_ratio(1, 4) {
            *BinaryOp::ALL[..6].choose(random).unwrap()
        } else {
            op
        };
        rescale = rescale
            .by_constants(op, uniform(random, len, 1.0).iter().map(|x| x + x.signum()).collect());
    }
    cases.push(rescale);

    let shape = any_shape(random);
    let len = shape.iter().product();
    cases.push(start(&"Copy").then(len, |out, x| Op::Copy {
        out: View::contiguous(out, &shape),
        input: any_view(random, x, &shape),
        shape: shape.clone(),
    }));
    cases.push(start(&"Select").activate(None).then(len, |out, x| {
        let [condition, a, b] = [(); 3].map(|()| any_view(random, x, &shape));
        Op::Select { out, condition, a, b, shape }
    }));

    let [rows, depth, columns] = [5, 12, 5].map(|most| random.random_range(1..=most));
    cases.push(start(&"MatMul").then(rows * columns, |out, x| Op::MatMul {
        out,
        a: View::contiguous(x.start, &[rows, depth]),
        b: any_view(random, x, &[depth, columns]),
        rows,
        depth,
        columns,
    }));
    let layer = weights(random, depth, columns);
    cases.push(start(&"Dense").then(rows * columns, |out, x| Op::Dense {
        out,
        input: x.start,
        rows,
        layer,
    }));

    let (height, width, channels) =
        (any_window(random), any_window(random), random.random_range(1..6));
    let layer = weights(random, channels * height.kernel * width.kernel, columns);
    cases.push(start(&"Conv").then(height.output * width.output * columns, |out, x| {
        let input = any_view(random, x, &[channels, height.input, width.input]);
        Op::Conv { out, input, height, width, layer }
    }));

    let choose = |out, x: Slice| Op::Reduce {
        out,
        input: x.start,
        outer: 3,
        len: rows,
        inner: 1,
        op: ReduceOp::ArgMax,
    };
    let lookup = start(&"Lookup").then(3, choose);
    let table = lookup.ports.observation.start;
    cases.push(lookup.then(3 * depth, |out, indices| Op::Lookup {
        out,
        table,
        rows,
        width: depth,
        indices,
    }));

    let mut parts = [Derived::Clock, *Derived::ALL[..3].choose(random).unwrap()];
    parts.shuffle(random);
    let derivation = Derivation {
        parts: parts.map(|part| (random.random_range(0..20), part)),
        phases: uniform(random, rows, 1.0),
        stride: 0.5,
        cycle: 1.25,
    };
    let len = random.random_range(44..OBSERVATIONS);
    cases.push(start(&"Derive").then(derivation.out_len(len), |out, x| Op::Derive {
        out,
        input: x.start.take(len),
        count: x.start,
        derivation,
    }));
    cases
}
