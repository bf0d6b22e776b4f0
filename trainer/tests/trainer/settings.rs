//! Presets, files and overrides.

use haltere_sim::Task;
use haltere_train::settings::KEYS;
use haltere_train::{Algorithm, Settings, Sources};

use crate::support::{ALGORITHMS, CONTINUOUS, aiming, settings, task};

/// With no text, there is no file.
fn from_file(task: &Task, text: impl AsRef<[u8]>, overrides: &[&str]) -> Result<Settings, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    let sources = Sources {
        file: (!text.as_ref().is_empty()).then(|| file.path().into()),
        ..Sources::set(overrides.iter().copied())
    };
    Settings::new(task, &sources).map_err(|error| format!("{error}\n{}", error.hint().unwrap()))
}

fn value(settings: &Settings, key: &str) -> String {
    settings.get(key).unwrap().to_string()
}

#[test]
fn later_sources_win() {
    let settings = from_file(
        &task("Pendulum-v1"),
        "algorithm = 'ppo'\ngamma = 0.5\ntau = 1",
        &["algorithm=td3", "tau=0.25"],
    )
    .unwrap();
    assert_eq!(settings.algorithm(), Algorithm::Td3);
    assert_eq!(["envs", "gamma", "tau"].map(|key| value(&settings, key)), ["8", "0.5", "0.25"]);
}

#[test]
fn every_preset_meets_the_rules_and_reads_back_as_written() {
    for (task, algorithm) in
        Task::names().flat_map(|name| ALGORITHMS.map(|algorithm| (task(name), algorithm)))
    {
        let text = settings(&task, &format!("algorithm={algorithm}")).to_toml("T");
        // On another task, so that nothing can come from the same preset.
        assert_eq!(from_file(&aiming(CONTINUOUS), &text, &[]).unwrap().to_toml("T"), text);
    }
}

#[test]
fn a_tasks_preset_sets_only_what_its_algorithms_have() {
    let presets: toml::Table = include_str!("../../src/settings/presets.toml").parse().unwrap();
    for preset in
        presets["preset"].as_array().unwrap().iter().map(|preset| preset.as_table().unwrap())
    {
        assert!(
            preset
                .get("task")
                .is_none_or(|name| Task::names().any(|known| name.as_str() == Some(known)))
        );
        for algorithm in preset["algorithms"].as_array().unwrap() {
            let general = settings(&aiming(CONTINUOUS), &format!("algorithm={algorithm}"));
            for key in preset.keys().filter(|&key| key != "task" && key != "algorithms") {
                assert!(
                    general.get(key).is_some() && KEYS.iter().any(|known| known.name == key),
                    "{algorithm}: {key}"
                );
            }
        }
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let typed = [
        "algorithm=DDPG",
        "steps=1e4",
        " Hidden = 32, 16",
        "critic-hidden=[]",
        "anneal=False",
        "gamma=.5",
        "noise=Ornstein_Uhlenbeck",
    ];
    let utf16: Vec<u8> = "\u{feff}Seed = 7.0\r\n\r\ntau = \"0.5\"\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let settings = from_file(&task("Pendulum-v1"), utf16, &typed).unwrap();
    assert_eq!(
        ["steps", "hidden", "critic_hidden", "anneal", "gamma", "noise", "seed", "tau"]
            .map(|key| value(&settings, key)),
        ["10000", "[32, 16]", "[]", "false", "0.5", "\"ornstein-uhlenbeck\"", "7", "0.5"]
    );
}

#[test]
fn a_mistake_names_its_cause_and_the_way_out() {
    let too_large = "#".repeat(70_000);
    for (file, set, expected) in [
        ("", "gama=0.9", "did you mean gamma?"),
        ("", "lr=0.1", "did you mean learning_rate?"),
        ("normalize_observations = true", "seed=0", "did you mean normalise_observations?"),
        ("", "algorithm=soc", "did you mean sac?"),
        (
            "",
            "gamma=1.5",
            "gamma cannot be \"1.5\" (on the command line)\nit must be a number from 0 to 1",
        ),
        ("", "gamma=0,9", "such as 0.5"),
        ("", "gamma=nan", "gamma cannot be"),
        ("", "learning_rate=0", "above 0"),
        ("", "batch_size=2.5", "a whole number from 1"),
        ("", "hidden=64,0", "such as [64, 64]"),
        ("", "epsilon=linear:2:0:10", "a schedule from 0 to 1"),
        (
            "",
            "clip_range=0.1",
            "sac has no setting clip_range (on the command line)\nremove it, or choose an algorithm that has it: ppo",
        ),
        ("", "steps=3", "too few for 8 environments"),
        (
            "algorithm = 'ppo'\nenvs = 4096",
            "rollout_steps=1e6",
            "steps in a rollout pass the limit",
        ),
        ("hidden = [4096, 4096]", "batch_size=65536", "hidden values in a batch pass the limit"),
        ("", "gamma", "write KEY=VALUE"),
        ("[sac]\ngamma = 0.9", "seed=0", "remove the line [sac]"),
        ("gamma = 0.9\nGamma = 0.8", "seed=0", "gamma is set twice"),
        ("seed = 1\ngamma: 0.9", "seed=0", "line 2"),
        (&too_large, "seed=0", "64 KiB"),
        (" \n", "seed=0", "is empty"),
        ("gamma =\u{a0}0.9", "seed=0", "retype it"),
    ] {
        let message = from_file(&task("Pendulum-v1"), file, &[set]).unwrap_err();
        assert!(message.contains(expected), "{set}: {message}");
    }
}

#[test]
fn the_manual_lists_every_setting_with_its_general_default() {
    let all = ALGORITHMS
        .map(|algorithm| settings(&aiming(CONTINUOUS), &format!("algorithm={algorithm}")));
    let rows = KEYS.iter().filter(|key| key.name != "algorithm").map(|key| {
        let mut groups: Vec<(String, Vec<String>)> = Vec::new();
        for settings in all.iter().filter(|settings| settings.get(key.name).is_some()) {
            let (default, algorithm) =
                (value(settings, key.name), settings.algorithm().to_string());
            match groups.iter_mut().find(|(known, _)| *known == default) {
                Some((_, algorithms)) => algorithms.push(algorithm),
                None => groups.push((default, vec![algorithm])),
            }
        }
        let defaults = groups.iter().map(|(default, algorithms)| match algorithms.len() {
            7 => format!("`{default}`"),
            _ => format!("`{default}` for {}", algorithms.join(", ")),
        });
        format!(
            "| `{}` | {} | {} |\n",
            key.name,
            key.about,
            defaults.collect::<Vec<_>>().join("; ")
        )
    });
    let table: String = rows.collect();
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../docs/training-settings.md"
    ))
    .unwrap();
    assert!(manual.contains(&table), "docs/training-settings.md should have these rows:\n{table}");
}
