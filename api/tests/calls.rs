//! The library as a program other than the command uses it.

use std::ops::ControlFlow;

use haltere_api::{
    Channel, CompileOptions, Device, DeviceName, ErrorKind, Event, FlashOptions, Interface, Policy,
    Precision, RunOptions, Simulator, Storage, Task, quietly,
};
use haltere_sim::Step;

const PENDULUM: &str = "../models/pendulum/policy.onnx";

fn pendulum() -> (Task, Policy) {
    let task = Task::new("Pendulum-v1", &[] as &[&str]).unwrap();
    let policy =
        haltere_api::compile(PENDULUM, &CompileOptions::default(), Some(&task), quietly).unwrap();
    (task, policy)
}

fn connect(name: &str) -> Device {
    haltere_api::connect(&name.parse::<DeviceName>().unwrap(), &Storage::Temporary).unwrap()
}

#[test]
fn a_caller_cannot_skip_the_check_of_quantization() {
    let (task, _) = pendulum();
    let at = |tolerance| {
        let precision = Some(Precision::I16);
        let options = CompileOptions { precision, tolerance, ..Default::default() };
        Policy::open(PENDULUM, &options, Some(&task))
    };
    assert!(at(None).unwrap().check().is_some());
    let error = at(Some(1e-6)).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Policy);
    assert!(error.to_string().contains("past its tolerance"), "{error}");
}

#[test]
fn a_device_outlives_the_thread_that_opened_it() {
    let (task, policy) = pendulum();
    let returns = ["host", "qemu:m4"].map(|name| {
        let mut device = std::thread::spawn(move || connect(name)).join().unwrap();
        haltere_api::flash(&mut device, &policy, FlashOptions::default(), quietly).unwrap();
        let options = RunOptions { episodes: 2, seed: 3 };
        let report = haltere_api::run(&mut device, None, &task, options, quietly).unwrap();
        report.evaluation.mean_return()
    });
    assert!(returns[0] == returns[1] && returns[0] > -400.0, "{returns:?}");
}

#[test]
fn progress_is_heard_and_can_stop_a_call() {
    let ((task, policy), mut device, mut heard) = (pendulum(), connect("host"), Vec::new());
    let watch = |event: Event| match event {
        Event::Progress { done, total } => {
            heard.push((done, total));
            if done < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        }
        _ => ControlFlow::Continue(()),
    };
    let options = RunOptions { episodes: 1000, seed: 0 };
    let stopped = haltere_api::run(&mut device, Some(&policy), &task, options, watch);
    assert_eq!(stopped.err().unwrap().kind(), ErrorKind::Cancelled);
    assert!(heard.last().is_some_and(|&(done, total)| done < 1000 && total == 1000), "{heard:?}");
    haltere_api::run(&mut device, Some(&policy), &task, RunOptions::default(), quietly).unwrap();
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let ((task, policy), device) = (pendulum(), &mut connect("host"));
    let no_episodes = RunOptions { episodes: 0, seed: 0 };
    let refused = haltere_api::run(device, Some(&policy), &task, no_episodes, quietly);
    assert_eq!(refused.err().unwrap().kind(), ErrorKind::Input);
    let usual = || haltere_api::LearnOptions::new(10);
    for options in [
        haltere_api::LearnOptions { episodes: 0, ..usual() },
        haltere_api::LearnOptions { from_scratch: true, ..usual() },
    ] {
        let refused = haltere_api::learn(device, Some(&policy), &task, &options, quietly);
        assert_eq!(refused.err().unwrap().kind(), ErrorKind::Input);
    }
}

/// Held at one angle. Each step pays the torque, and the fifth ends it.
struct Clamped(Vec<u32>);

const HELD: [f32; 3] = [0.8, 0.6, 0.0];

impl Simulator for Clamped {
    fn reset(&mut self, index: usize, _: u64, seen: &mut [f32]) -> Result<(), haltere_sim::Error> {
        self.0[index] = 0;
        seen.copy_from_slice(&HELD);
        Ok(())
    }

    fn step(
        &mut self,
        running: &[bool],
        actions: &[f32],
        _: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), haltere_sim::Error> {
        for index in (0..running.len()).filter(|&index| running[index]) {
            self.0[index] += 1;
            steps[index] = Step::new(actions[index].into(), self.0[index] == 5);
        }
        Ok(())
    }
}

#[test]
fn a_caller_can_supply_its_own_simulator() {
    const INTERFACE: Interface = Interface {
        observations: &[
            Channel::continuous("cos_theta", "", -1.0, 1.0),
            Channel::continuous("sin_theta", "", -1.0, 1.0),
            Channel::continuous("theta_dot", "rad/s", -8.0, 8.0),
        ],
        actions: &[Channel::continuous("torque", "", -2.0, 2.0)],
        period_us: Some(50_000),
    };
    let task = Task::from_simulator("Clamped", INTERFACE, |count| Ok(Clamped(vec![0; count])));
    let (policy, mut torque) = (pendulum().1, [0.0]);
    policy.runner().step(&HELD, &mut torque).unwrap();
    let report = haltere_api::run(
        &mut connect("host"),
        Some(&policy),
        &task,
        RunOptions::default(),
        quietly,
    );
    let mean_return = report.unwrap().evaluation.mean_return();
    assert!(torque[0] != 0.0 && (mean_return - 5.0 * f64::from(torque[0])).abs() < 1e-9);
}
