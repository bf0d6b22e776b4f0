//! Maps of where a vehicle went.

use std::collections::BTreeMap;

use haltere_api::chart::{BLUE, GREY, Line, ORANGE};
use haltere_sim::{Location, SUCCESS, Task, episode_seed, rollout};
use html_escape::encode_text;

use super::chart::map;
use crate::Error;
use crate::policy::Policy;
use crate::run::summary::UNSEEN_SEED;

const EPISODES: u64 = 24;

/// The section for a task that says where it is, and nothing for any other.
pub fn section(task: &Task, policy: &Policy) -> Result<String, Error> {
    let (mut env, mut actor) = (task.env()?, policy.actor(1));
    let (mut paths, mut verdicts) = (Vec::new(), BTreeMap::<_, u32>::new());
    for index in 0..EPISODES {
        let episode = rollout(&mut env, &mut actor, episode_seed(UNSEEN_SEED, index), |_| {})?;
        let path: Vec<_> = env.path().iter().copied().filter(is_finite).collect();
        if path.is_empty() {
            return Ok(String::new());
        }
        let colour = if episode.verdict.is_none_or(|it| it == SUCCESS) { BLUE } else { ORANGE };
        paths.push((path, colour, true));
        if let Some(verdict) = episode.verdict {
            *verdicts.entry(verdict).or_default() += 1;
        }
    }
    let flies = paths.iter().flat_map(|(path, ..)| path).any(|&[_, _, up]| up != 0.0);

    let landmarks = task
        .landmarks()
        .iter()
        .map(|line| (line.iter().copied().filter(is_finite).collect(), GREY, false));
    paths.extend(landmarks);
    let view = |title, vertical: usize, label| {
        let lines = paths.iter().map(|&(ref path, colour, is_faint)| {
            let points = path.iter().map(|place| (place[0], place[vertical])).collect();
            Line { is_faint, dots: is_faint.into(), ..Line::new(points, colour) }
        });
        map(title, ["east (m)", label], &lines.collect::<Vec<_>>())
    };
    let side = if flies { view("From the side", 2, "up (m)") } else { String::new() };
    Ok(format!(
        "<h2>Paths of the best policy</h2>\n<p>{EPISODES} unseen episodes, each ending at a dot.{}</p>\n\
         <section>{}{side}</section>\n",
        legend(&verdicts),
        view("From above", 1, "north (m)"),
    ))
}

fn is_finite(place: &Location) -> bool {
    place.iter().all(|part| part.is_finite())
}

fn legend(verdicts: &BTreeMap<&str, u32>) -> String {
    if verdicts.is_empty() {
        return String::new();
    }
    let counts =
        verdicts.iter().map(|(verdict, count)| format!("{} {count}", encode_text(verdict)));
    format!(" Failures are orange. Verdicts: {}.", counts.collect::<Vec<_>>().join(", "))
}
