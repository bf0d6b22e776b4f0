//! Every explicit gradient beside libtorch's autograd, on losses written from the papers.

use haltere_train::algorithms::actor_critic::{ActorCritic, BatchSize, Minibatch};
use haltere_train::algorithms::{critics, dqn, ppo, sac, td3};
use haltere_train::nn::{Activation, Adam, Gradient, Gru, Network, Parameters, Shape, read, write};
use haltere_train::policy::ActionSpace;
use haltere_train::progress::Progress;
use haltere_train::{Algorithm, Random};
use rand::{RngExt, SeedableRng};
use tch::nn::OptimizerConfig;
use tch::{Device, Kind, Reduction, Tensor};

use crate::support::{CONTINUOUS, DISCRETE, aiming, assert_close, settings};

const ROWS: usize = 9;
const SEQUENCES: usize = 3;
const TOLERANCE: f32 = 2e-5;

fn numbers(len: usize, random: &mut Random) -> Vec<f32> {
    (0..len).map(|_| random.random_range(-1.5..1.5)).collect()
}

fn leaf(values: &[f32]) -> Tensor {
    Tensor::from_slice(values).to_kind(Kind::Double).set_requires_grad(true)
}

fn rows(values: &[f32], count: usize) -> Tensor {
    Tensor::from_slice(values).to_kind(Kind::Double).view([count as i64, -1])
}

fn floats(tensor: &Tensor) -> Vec<f32> {
    read(&tensor.detach().to_kind(Kind::Float))
}

fn sum_columns(tensor: Tensor) -> Tensor {
    tensor.sum_dim_intlist(1, true, Kind::Double)
}

/// `[members, rows, outputs]`, by ordinary linear layers.
fn reference(shape: &Shape, flat: &Tensor, input: &Tensor) -> Tensor {
    let members = flat.chunk(shape.members as i64, 0).into_iter().map(|flat| {
        let (mut signal, mut start) = (input.shallow_clone(), 0);
        for (inputs, outputs) in
            shape.layers().map(|(inputs, outputs)| (inputs as i64, outputs as i64))
        {
            if start > 0 {
                signal = if shape.activation == Activation::Relu {
                    signal.relu()
                } else {
                    signal.tanh()
                };
            }
            let layer = flat.narrow(0, start, outputs * (inputs + 1)).view([outputs, -1]);
            signal = signal.linear(&layer.narrow(1, 0, inputs), Some(layer.select(1, inputs)));
            start += outputs * (inputs + 1);
        }
        signal
    });
    Tensor::stack(&members.collect::<Vec<_>>(), 0)
}

/// Each row of `input` and the state after it, by libtorch's own cell.
fn with_gru_states(flat: &Tensor, input: &Tensor, mut state: Tensor, restarts: &[bool]) -> Tensor {
    let (inputs, units) = (input.size()[1], state.size()[1]);
    let layers = flat.split_with_sizes([inputs, units].map(|width| 3 * units * (width + 1)), 0);
    let [(on_input, input_bias), (on_state, state_bias)] =
        [(0, inputs), (1, units)].map(|(at, width)| {
            // PyTorch puts the reset gates before the update gates.
            let gates = layers[at].view([3 * units, -1]).chunk(3, 0);
            let layer = Tensor::cat(&[&gates[1], &gates[0], &gates[2]], 0);
            (layer.narrow(1, 0, width), layer.select(1, width))
        });
    let steps = input.split(SEQUENCES as i64, 0).into_iter().zip(restarts.chunks(SEQUENCES));
    let joined = steps.map(|(input, restarts)| {
        let kept: Vec<_> = restarts.iter().map(|&restarts| f32::from(!restarts)).collect();
        let old = &state * rows(&kept, SEQUENCES);
        state = input.gru_cell(&old, &on_input, &on_state, Some(&input_bias), Some(&state_bias));
        Tensor::cat(&[&input, &state], 1)
    });
    Tensor::cat(&joined.collect::<Vec<_>>(), 0)
}

fn normal_log_density(value: &Tensor, mean: &Tensor, log_std: &Tensor) -> Tensor {
    ((value - mean) / log_std.exp()).square() * -0.5 - log_std - 0.5 * std::f64::consts::TAU.ln()
}

#[test]
fn the_backward_pass_on_random_shapes() {
    let random = &mut Random::seed_from_u64(1);
    for case in 0..120 {
        let widths = (0..random.random_range(2..6)).map(|_| random.random_range(1..9)).collect();
        let activation = [Activation::Relu, Activation::Tanh][case % 2];
        let shape = Shape { widths, activation, members: 1 + case % 3 };
        let count = random.random_range(1..32);
        let values = shape.draw(2.0, 1.0, random);
        let input = numbers(count * shape.inputs(), random);
        let arriving = numbers(shape.members * count * shape.outputs(), random);

        let (flat, input_leaf) = (leaf(&values), leaf(&input));
        let output = reference(&shape, &flat, &input_leaf.view([count as i64, -1]));
        (output.flatten(0, -1) * leaf(&arriving)).sum(Kind::Double).backward();

        let network = Network::new(shape, &values, Device::Cpu);
        let mut pass = network.pass(count);
        assert_close(pass.forward(&input), &floats(&output), TOLERANCE);
        for (mode, times) in
            [(Gradient::Replace, 1), (Gradient::Accumulate, 2), (Gradient::Replace, 1)]
        {
            pass.backward(&arriving, mode);
            assert_close(
                pass.backward_to_inputs(&arriving),
                &floats(&input_leaf.grad()),
                TOLERANCE,
            );
            assert_close(
                &read(&network.parameters.gradient),
                &floats(&(flat.grad() * times)),
                TOLERANCE,
            );
        }
    }
}

#[test]
fn adam_with_and_without_clipping() {
    for max_norm in [0.0, 2.5] {
        let random = &mut Random::seed_from_u64(2);
        let start = numbers(10, random);
        let store = tch::nn::VarStore::new(Device::Cpu);
        let theirs = store.root().var_copy("values", &Tensor::from_slice(&start));
        let mut optimiser = tch::nn::Adam::default().build(&store, 0.01).unwrap();
        let mut ours = Parameters::new(&start, Device::Cpu);
        let mut adam = Adam::new(&ours, max_norm as f32);
        for _ in 0..600 {
            let gradient = numbers(10, random);
            let loss = theirs.dot(&Tensor::from_slice(&gradient));
            if max_norm > 0.0 {
                optimiser.backward_step_clip_norm(&loss, max_norm);
            } else {
                optimiser.backward_step(&loss);
            }
            write(&mut ours.gradient, &gradient);
            adam.step(0.01);
        }
        assert_close(&ours.to_vec(), &floats(&theirs), TOLERANCE);
    }
}

#[test]
fn the_critics_loss() {
    let random = &mut Random::seed_from_u64(3);
    let (values, targets) = (numbers(2 * ROWS, random), numbers(ROWS, random));
    let both = leaf(&values);
    let loss =
        (both.view([2, -1]) - rows(&targets, 1)).square().sum(Kind::Double) / (2 * ROWS) as f64;
    loss.backward();
    let (given_loss, gradient) = critics::squared_error(&values, &targets);
    assert_close(&[given_loss], &floats(&loss), TOLERANCE);
    assert_close(&gradient, &floats(&both.grad()), TOLERANCE);
}

/// Twin critics of three inputs and two actions, and the lower one's value as autograd has it.
fn twin_critics(
    inputs: &[f32],
    random: &mut Random,
) -> (Network, impl Fn(&Tensor) -> Tensor + use<>) {
    let shape = Shape { members: 2, ..Shape::new(5, &[8, 8], 1, Activation::Tanh) };
    let (values, inputs) = (shape.draw(2.0, 1.0, random), rows(inputs, ROWS));
    let network = Network::new(shape.clone(), &values, Device::Cpu);
    (network, move |actions: &Tensor| {
        reference(&shape, &leaf(&values), &Tensor::cat(&[&inputs, actions], 1)).amin(0, false)
    })
}

#[test]
fn sacs_actor_loss() {
    let random = &mut Random::seed_from_u64(4);
    let (inputs, noise, mut outputs) =
        (numbers(3 * ROWS, random), numbers(2 * ROWS, random), numbers(4 * ROWS, random));
    // One log-deviation lies beyond its limit.
    outputs[3] = 2.5;
    let (network, value) = twin_critics(&inputs, random);

    let all = leaf(&outputs);
    let halves = all.view([-1, 4]).chunk(2, 1);
    let (mean, log_std) = (&halves[0], halves[1].clamp(-20.0, 2.0));
    let wide = mean + log_std.exp() * rows(&noise, ROWS);
    let log_prob =
        sum_columns(normal_log_density(&wide, mean, &log_std) - (-wide.tanh().square()).log1p());
    (&log_prob * 0.3 - value(&wide.tanh())).mean(Kind::Double).backward();

    let samples = sac::Samples::new(&outputs, 2, noise.into_iter());
    let (_, by_actions) = critics::judge(&mut network.pass(ROWS), &inputs, &samples.actions);
    assert_close(
        &(0..ROWS).map(|row| samples.log_prob(row)).collect::<Vec<_>>(),
        &floats(&log_prob),
        TOLERANCE,
    );
    assert_close(&samples.gradient(&by_actions, 0.3), &floats(&all.grad()), TOLERANCE);
}

#[test]
fn td3s_actor_loss() {
    let random = &mut Random::seed_from_u64(5);
    let (inputs, outputs) = (numbers(3 * ROWS, random), numbers(2 * ROWS, random));
    let (network, value) = twin_critics(&inputs, random);
    let all = leaf(&outputs);
    let loss = -value(&all.view([-1, 2]).tanh()).mean(Kind::Double);
    (&loss + all.square().mean(Kind::Double) * 0.05).backward();

    let actions = td3::noisy_actions(&outputs, std::iter::repeat(0.0));
    let (given_loss, mut gradient) = critics::judge(&mut network.pass(ROWS), &inputs, &actions);
    td3::through_tanh(&mut gradient, &outputs, &actions, 0.05);
    assert_close(&[given_loss], &floats(&loss), TOLERANCE);
    assert_close(&gradient, &floats(&all.grad()), TOLERANCE);
}

#[test]
fn dqns_loss_with_branches_and_a_dueling_head() {
    let random = &mut Random::seed_from_u64(6);
    for dueling in [false, true] {
        let head = dqn::Head { branches: vec![3, 5], dueling };
        let (outputs, targets) = (numbers(head.outputs() * ROWS, random), numbers(ROWS, random));
        let actions = choices(ROWS, random);

        let all = leaf(&outputs);
        let table = all.view([ROWS as i64, -1]);
        let taken = [(0, 0, 3), (1, 3, 5)].map(|(branch, start, len)| {
            let mut values = table.narrow(1, start, len);
            if dueling {
                values = table.narrow(1, 8, 1) + &values - values.mean_dim(1, true, Kind::Double);
            }
            values.gather(1, &rows(&actions, ROWS).narrow(1, branch, 1).to_kind(Kind::Int64), false)
        });
        let loss = Tensor::cat(&taken, 1).huber_loss(
            &rows(&targets, ROWS).expand([-1, 2], false),
            Reduction::Mean,
            0.8,
        );
        loss.backward();

        let (given_loss, gradient) = head.loss(&head.values(&outputs), &actions, &targets, 0.8);
        assert_close(&[given_loss], &floats(&loss), TOLERANCE);
        assert_close(&gradient, &floats(&all.grad()), TOLERANCE);
    }
}

fn choices(count: usize, random: &mut Random) -> Vec<f32> {
    (0..count).flat_map(|_| [3u8, 5].map(|len| f32::from(random.random_range(0..len)))).collect()
}

#[test]
fn ppos_whole_loss_for_either_distribution_and_trunk_with_and_without_a_gru() {
    let random = &mut Random::seed_from_u64(7);
    for case in 0..8 {
        let [discrete, shared, recurrent] = [1, 2, 4].map(|bit| case & bit != 0);
        let units = if recurrent { 2 } else { 0 };
        let task = aiming(if discrete { DISCRETE } else { CONTINUOUS });
        let overrides = format!(
            "algorithm=ppo hidden=6 critic_hidden=5 shared_trunk={shared} gru_units={units} value_weight=0.4 entropy_weight=0.2"
        );
        let space = ActionSpace::either(&task, Algorithm::Ppo).unwrap();
        // The batch is smaller than the model's, as a rollout's last one can be.
        let mut model = ActorCritic::new(
            &settings(&task, &overrides),
            4,
            &space,
            BatchSize { sequences: SEQUENCES + 1, steps: ROWS / SEQUENCES + 1 },
            Device::Cpu,
            random,
        );
        let values: Vec<f32> = numbers(model.parameters.values.numel(), random)
            .iter()
            .map(|value| 0.4 * value)
            .collect();
        model.parameters.set(&values);
        let actions = if discrete { choices(ROWS, random) } else { numbers(2 * ROWS, random) };
        let (inputs, advantages, returns) =
            (numbers(4 * ROWS, random), numbers(ROWS, random), numbers(ROWS, random));

        let (flat, input, taken) = (leaf(&values), rows(&inputs, ROWS), rows(&actions, ROWS));
        let memories = numbers(SEQUENCES * units, random);
        let restarts: Vec<_> = (0..ROWS).map(|row| row == 4 || row == 6).collect();
        let in_gru: usize = Gru::shapes(4, units).iter().map(Shape::parameter_count).sum();
        let before_gru = (values.len() - in_gru) as i64;
        let input = if recurrent {
            let own = flat.narrow(0, before_gru, in_gru as i64);
            with_gru_states(&own, &input, rows(&memories, SEQUENCES), &restarts)
        } else {
            input
        };
        let (actor, critic) =
            (&model.actor.shape, Shape::new(4 + units, &[5], 1, Activation::Tanh));
        let outputs =
            reference(actor, &flat.narrow(0, 0, actor.parameter_count() as i64), &input).get(0);
        let value = if shared {
            outputs.narrow(1, space.scores() as i64, 1)
        } else {
            reference(
                &critic,
                &flat.narrow(0, actor.parameter_count() as i64, critic.parameter_count() as i64),
                &input,
            )
            .get(0)
        };
        let (log_prob, entropy) = if discrete {
            let logs = Tensor::cat(
                &[(0, 3), (3, 5)]
                    .map(|(start, len)| outputs.narrow(1, start, len).log_softmax(1, Kind::Double)),
                1,
            );
            let columns = (taken + rows(&[0.0, 3.0], 1)).to_kind(Kind::Int64);
            (sum_columns(logs.gather(1, &columns, false)), sum_columns(-logs.exp() * &logs))
        } else {
            let log_std = flat.narrow(0, before_gru - 2, 2).view([1, 2]);
            (
                sum_columns(normal_log_density(&taken, &outputs.narrow(1, 0, 2), &log_std)),
                sum_columns(log_std),
            )
        };
        // Ratios on both sides of the clip, and inside it.
        let log_probs = floats(&(&log_prob + rows(&numbers(ROWS, random), ROWS) * 0.3));
        let (ratio, advantage) =
            ((log_prob - rows(&log_probs, ROWS)).exp(), rows(&advantages, ROWS));
        let surrogate = (&ratio * &advantage).minimum(&(ratio.clamp(0.8, 1.2) * &advantage));
        ((value - rows(&returns, ROWS)).square() * 0.4 - surrogate - entropy * 0.2)
            .mean(Kind::Double)
            .backward();

        let batch =
            Minibatch { inputs, actions, log_probs, advantages, returns, memories, restarts };
        let objective = |row: usize, log_prob: f32| {
            ppo::clipped_loss(log_prob - batch.log_probs[row], batch.advantages[row], 0.2)
        };
        model.gradient(&batch, objective, &mut Progress::new(1, false));
        assert_close(&read(&model.parameters.gradient), &floats(&flat.grad()), TOLERANCE);
    }
}
