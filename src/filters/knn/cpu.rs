//! K nearest neighbours on the CPU.

use super::{AGREEING_WEIGHT, SMOOTH_SHARE};
use crate::filters::host::pairs::{self, Vote, Weights};
use crate::filters::{CpuPass, Settings, taps};

pub fn passes(settings: &Settings) -> Vec<CpuPass> {
    let radius = settings.radius("radius");
    let falloff = radius.map(|radius| ((2 * radius + 1) as f64).powi(-2));
    let weights = Weights { radius, falloff, likeness: settings.number("h").powi(-2), precise: false };
    // A pixel agrees with itself, so this many neighbours put it over the share.
    let enough = (SMOOTH_SHARE * taps(radius)).floor() as f32;
    let (keep, edges) = (settings.number("keep") as f32, settings.is("show", "edges"));
    let [bottom, top] = settings.limits.map(|limit| limit as f32);
    let conclude = move |means: &mut [f32], own: &[f32], counts: &[f32]| {
        for ((mean, own), &count) in means.iter_mut().zip(own).zip(counts) {
            let (kept, paint) = if count >= enough { (keep, bottom) } else { (1.0 - keep, top) };
            *mean = if edges { paint } else { *mean + kept * (own - *mean) };
        }
    };
    vec![pairs::pass(weights, Some(Vote { agreeing_weight: AGREEING_WEIGHT, conclude: Box::new(conclude) }))]
}
