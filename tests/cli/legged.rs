//! A quadruped in MuJoCo with the manual's spec, and channels that are bound by name.

use serde_json::Value;

use crate::support::{Sandbox, in_project, in_shared};

const RAMP_STEPS: usize = 100;
const FAULT_AT: usize = 300;

/// Each step of `go1_trial.py`, with `change` made to the manual's spec.
fn go1_trial(change: impl Fn(&str) -> String) -> Option<Vec<Value>> {
    let (plant, policy) =
        in_shared("go1").zip(in_shared("onnx-cases/public-playground-go1/policy.onnx"))?;
    let page = std::fs::read_to_string(in_project("docs/walking.md")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write(
        "go1.toml",
        change(page.split("```").find_map(|it| it.strip_prefix("toml")).unwrap()),
    );
    sandbox.ok(&["compile", &policy, "--spec", "go1.toml", "-o", "go1.hlt"]);
    let mut run =
        sandbox.command(&["run", "go1.hlt", "--env", "gym:go1_trial:Trial-v0", "--episodes", "1"]);
    run.env("PYTHONPATH", format!("{plant}:{}", in_project("tests/python")));
    run.env("HALTERE_PYTHON", in_project(".tools/python/bin/python"));
    let output = run.env("PYTHONDONTWRITEBYTECODE", "1").env("GO1_LOG", "steps").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let log = String::from_utf8(sandbox.read("steps")).unwrap();
    Some(log.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn most(steps: &[Value], key: &str) -> f64 {
    steps.iter().map(|step| step[key].as_f64().unwrap()).fold(f64::MIN, f64::max)
}

#[test]
fn the_go1_stands_up_walks_and_settles_after_a_sensor_fault() {
    let Some(steps) = go1_trial(str::to_owned) else { return };
    let at = |index: usize, key| most(&steps[index..=index], key);
    let ramp = &steps[..RAMP_STEPS];
    println!("ramp: effort {}, speed {}", most(ramp, "effort"), most(ramp, "speed"));
    assert!(most(ramp, "effort") < 0.5 && most(ramp, "speed") < 0.3);
    assert!(at(0, "height") < 0.13 && at(RAMP_STEPS - 1, "height") > 0.24);
    assert!(at(FAULT_AT - 1, "x") - at(RAMP_STEPS, "x") > 1.5);
    // It starts from the reading before the one that had the fault, and lies down.
    assert_eq!(steps[FAULT_AT]["action"], steps[FAULT_AT - 2]["angles"]);
    assert!(most(&steps[FAULT_AT..], "effort") < 0.9 && at(steps.len() - 1, "height") < 0.13);
    assert!(
        most(&steps[steps.len() - 25..], "speed") < 0.05 && at(steps.len() - 1, "upright") > 0.9
    );

    let unramped = go1_trial(|spec| spec.replace("ramp_s = 2", "ramp_s = 0.02")).unwrap();
    println!(
        "no ramp: effort {}, speed {}",
        most(&unramped[..25], "effort"),
        most(&unramped[..25], "speed")
    );
    assert!(most(&unramped[..25], "effort") > 0.99 && most(&unramped[..25], "speed") > 1.0);
}

/// The network is the identity, so the order of the names decides which action gets which reading.
#[test]
fn a_task_with_the_same_names_in_another_order_is_bound_by_name() {
    use haltere_api::{Channel, CompileOptions, Interface, Spec, Task, quietly};
    use haltere_sim::{Error, Simulator, Step};

    const OWN: Interface = Interface {
        observations: &[Channel::unbounded("a"), Channel::unbounded("b")],
        actions: &[
            Channel::continuous("u", "", -1.0, 1.0),
            Channel::continuous("v", "", -5.0, 5.0),
        ],
        period_us: None,
    };
    struct Echo;
    impl Simulator for Echo {
        fn reset(&mut self, _: usize, _: u64, seen: &mut [f32]) -> Result<(), Error> {
            seen.copy_from_slice(&[2.0, 3.0]);
            Ok(())
        }

        fn step(
            &mut self,
            _: &[bool],
            action: &[f32],
            _: &mut [f32],
            steps: &mut [Step],
        ) -> Result<(), Error> {
            steps[0] = Step::new((10.0 * action[0] + action[1]).into(), true);
            Ok(())
        }
    }
    let task = Task::from_simulator("echo", OWN, |_| Ok(Echo));
    let compile = |observations: &str| {
        let spec = format!(
            "observation.names = {observations}\naction = {{ mapping = 'none', names = ['v', 'u'] }}"
        );
        let options = CompileOptions { spec: Spec::from_toml(&spec).ok(), ..Default::default() };
        haltere_api::compile(in_project("tests/identity.onnx"), &options, Some(&task), quietly)
    };
    assert_eq!(compile("['b', 'a']").unwrap().mean_return().unwrap(), Some(13.0));
    assert_eq!(compile("['a', 'b']").unwrap().mean_return().unwrap(), Some(12.0));
    let refusal = compile("['b', 'c']").err().unwrap().to_string();
    assert!(
        refusal.contains("only the policy has \"c\", and only the plant has \"a\""),
        "{refusal}"
    );
}
