//! Transfer functions: the colour and opacity that composite ray casting gives each value.

use serde::{Deserialize, Serialize};

use super::choice::choice;

/// A corner of a transfer function, which is linear between its corners and level beyond them.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stop {
    /// A share of the window, 0..1.
    pub at: f64,
    pub color: [u8; 3],
    /// The share of light that a layer one hundredth of the volume's longest side stops, 0..1.
    pub opacity: f64,
}

choice! {
    /// Ready-made transfer functions.
    Transfer, "transfer function" {
        /// The outer surface of an MRI, or of any solid object.
        #[default]
        Tissue = "tissue",
        /// Bright structures within a faint shell.
        Glass = "glass",
        /// A haze that grows with the value, for fluorescence and other sparse data.
        Glow = "glow",
        CtBone = "ct-bone",
        CtMuscle = "ct-muscle",
        CtSkin = "ct-skin",
    }
}

/// The window, in Hounsfield units, over which the CT transfer functions are laid out.
const CT_RANGE: [f64; 2] = [-1000.0, 1500.0];

/// Windows for CT slices, each as its name and its ends in Hounsfield units.
pub const CT_WINDOWS: [(&str, [f64; 2]); 6] = [
    ("brain", [0.0, 80.0]),
    ("subdural", [-25.0, 175.0]),
    ("soft tissue", [-160.0, 240.0]),
    ("liver", [-15.0, 135.0]),
    ("lung", [-1350.0, 150.0]),
    ("bone", [-500.0, 1300.0]),
];

impl Transfer {
    /// The window that the function is made for, where it is made for one.
    pub fn window(self) -> Option<[f64; 2]> {
        matches!(self, Self::CtBone | Self::CtMuscle | Self::CtSkin).then_some(CT_RANGE)
    }

    pub fn stops(self) -> Vec<Stop> {
        let corners: &[(f64, u32, f64)] = match self {
            Self::Tissue => {
                &[(0.15, 0xe1a58c, 0.0), (0.27, 0xeab9a0, 0.9), (0.55, 0xf0cdb4, 0.97), (1.0, 0xfff8ee, 0.97)]
            }
            Self::Glass => &[
                (0.08, 0x50a0ff, 0.0),
                (0.2, 0x78c8ff, 0.09),
                (0.36, 0x78c8ff, 0.002),
                (0.68, 0xffb464, 0.002),
                (0.88, 0xffd296, 0.7),
                (1.0, 0xfff0d2, 0.9),
            ],
            Self::Glow => &[
                (0.08, 0x510e6c, 0.0),
                (0.4, 0xb0315b, 0.012),
                (0.7, 0xf47918, 0.018),
                (0.9, 0xf8cd37, 0.05),
                (1.0, 0xfffff0, 0.25),
            ],
            Self::CtBone => &[(130.0, 0xb43c28, 0.0), (260.0, 0xe6be96, 0.6), (600.0, 0xfaf0dc, 0.97)],
            Self::CtMuscle => {
                &[(-40.0, 0x8c281e, 0.0), (50.0, 0xbe4637, 0.3), (180.0, 0xe69678, 0.5), (400.0, 0xfaf0dc, 0.95)]
            }
            Self::CtSkin => {
                &[(-600.0, 0xd29678, 0.0), (-250.0, 0xeebea0, 0.9), (60.0, 0xc86450, 0.9), (400.0, 0xfaf0dc, 0.97)]
            }
        };
        let [low, high] = self.window().unwrap_or([0.0, 1.0]);
        let stop = |&(value, color, opacity): &(f64, u32, f64)| Stop {
            at: (value - low) / (high - low),
            color: [16, 8, 0].map(|shift| (color >> shift) as u8),
            opacity,
        };
        corners.iter().map(stop).collect()
    }
}

/// Red, green, blue and opacity, each 0..1, at a share of the window. The stops must be in ascending order.
pub fn transfer_at(stops: &[Stop], share: f64) -> [f64; 4] {
    let Some(last) = stops.len().checked_sub(1) else { return [0.0; 4] };
    let above = stops.partition_point(|stop| stop.at <= share);
    let (a, b) = (stops[above.saturating_sub(1)], stops[above.min(last)]);
    let mix = if b.at > a.at { (share - a.at) / (b.at - a.at) } else { 0.0 };
    let part = |stop: Stop, index: usize| stop.color.get(index).map_or(stop.opacity, |&level| f64::from(level) / 255.0);
    std::array::from_fn(|index| part(a, index) + (part(b, index) - part(a, index)) * mix)
}

/// Values that a transfer function is tabulated at. `kernels/rays.cu` has the same number.
pub(super) const TRANSFER_ENTRIES: usize = 512;

/// A transfer function as running sums, so that a ray's step takes in every value between its ends, and never steps
/// over a thin shell (Engel, Kraus and Ertl's pre-integration, 2001).
pub(super) struct Sums {
    pub stops: Vec<Stop>,
    /// Of colour times extinction, and of extinction, over the entries before each one.
    pub entries: Vec<[f32; 4]>,
    /// The entries below this one are clear.
    pub first_seen: usize,
}

impl Sums {
    pub fn new(stops: &[Stop]) -> Self {
        let mut sum = glam::DVec4::ZERO;
        let mut entries = vec![[0.0; 4]];
        for entry in 0..TRANSFER_ENTRIES {
            let [red, green, blue, opacity] = transfer_at(stops, entry as f64 / (TRANSFER_ENTRIES - 1) as f64);
            sum -= glam::DVec4::new(red, green, blue, 1.0) * (1.0 - opacity.min(0.9999)).ln();
            entries.push(sum.as_vec4().into());
        }
        Self { stops: stops.to_vec(), first_seen: entries.partition_point(|sum| sum[3] == 0.0) - 1, entries }
    }
}

/// The share of the window at which the opacity first reaches half of its highest.
pub(super) fn half_opaque(stops: &[Stop]) -> f64 {
    let half = stops.iter().map(|stop| stop.opacity).fold(0.0, f64::max) / 2.0;
    match stops.iter().position(|stop| stop.opacity >= half) {
        None | Some(0) => 0.0,
        Some(at) => {
            let (a, b) = (stops[at - 1], stops[at]);
            a.at + (b.at - a.at) * (half - a.opacity) / (b.opacity - a.opacity)
        }
    }
}
