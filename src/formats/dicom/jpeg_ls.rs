//! JPEG-LS (ITU-T T.87), lossless and near-lossless, in all three interleaves. Single letters are the standard's.

use anyhow::{Context, Result, bail, ensure};

const DAMAGED: &str = "its JPEG-LS data is damaged";
/// The bits of a run's length at each step of its adaptation.
const J: [u32; 32] =
    [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The planes of a stream that must have this size and number of components, and their depth in bits.
pub fn decode(stream: &[u8], size: [usize; 2], components: usize) -> Result<(Vec<Vec<i32>>, u32)> {
    let mut rest = stream.strip_prefix(&[0xff, 0xd8]).context(DAMAGED)?;
    let (mut bits, mut preset, mut planes) = (0, [0; 5], Vec::new());
    while planes.len() < components {
        let start =
            rest.windows(2).position(|pair| pair[0] == 0xff && (0x80..0xff).contains(&pair[1])).context(DAMAGED)?;
        let (&[_, marker, high, low], after) = rest[start..].split_first_chunk().context(DAMAGED)?;
        let segment;
        (segment, rest) =
            after.split_at_checked(usize::from(u16::from_be_bytes([high, low])).saturating_sub(2)).context(DAMAGED)?;
        match (marker, segment) {
            (0xf7, &[depth @ 2..=16, y1, y0, x1, x0, count, ..]) => {
                let found = [[x1, x0], [y1, y0]].map(|word| usize::from(u16::from_be_bytes(word)));
                ensure!(
                    found == size && usize::from(count) == components,
                    "its JPEG-LS data does not have the size that its header gives"
                );
                bits = depth.into();
            }
            (0xf8, [1, words @ ..]) => preset
                .iter_mut()
                .zip(words.as_chunks().0)
                .for_each(|(slot, &word)| *slot = u16::from_be_bytes(word).into()),
            (0xda, &[count @ 1..=3, .., near, interleave, 0]) if bits > 0 => {
                planes.extend(Scan::new(rest, bits, near.into(), preset)?.decode(
                    size,
                    count.into(),
                    interleave == 2,
                )?);
            }
            (0xf8 | 0xda, _) | (0xdd, [.., 1..=255] | [1..=255, _]) | (0xe8, [b'm', b'r', b'f', b'x', 1..=255]) => {
                bail!("this kind of JPEG-LS is not supported; decompress the file, as with dcmdjpls")
            }
            _ => {}
        }
    }
    Ok((planes, bits))
}

/// What has been learnt of the errors in one context. In a run's two contexts, `b` counts the negative ones.
#[derive(Clone, Copy)]
struct Statistics {
    a: i64,
    b: i64,
    c: i32,
    n: i64,
}

struct Scan<'a> {
    data: &'a [u8],
    /// The last byte taken, and how many of its bits are left.
    byte: u8,
    left: u32,
    max: i32,
    near: i32,
    range: i32,
    /// The longest code.
    limit: u32,
    thresholds: [i32; 3],
    reset: i64,
    /// The 365 regular contexts, then the two that end a run.
    contexts: [Statistics; 367],
}

impl<'a> Scan<'a> {
    /// `preset` is the largest value, three thresholds and the reset count, each 0 for its default.
    fn new(data: &'a [u8], bits: u32, near: i32, preset: [i32; 5]) -> Result<Self> {
        let or = |given: i32, default: i32| if given == 0 { default } else { given };
        let max = or(preset[0], (1 << bits) - 1);
        ensure!(2 * near <= max, DAMAGED);
        let (mut thresholds, mut floor) = ([0; 3], near + 1);
        for (index, (basic, least, weight)) in [(3, 2, 3), (7, 3, 5), (21, 4, 7)].into_iter().enumerate() {
            let value = match max {
                128.. => (max.min(4095) + 128) / 256 * (basic - least) + least + weight * near,
                _ => least.max(basic / (256 / (max + 1)) + weight * near),
            };
            floor = if (floor..=max).contains(&value) { value } else { floor };
            thresholds[index] = or(preset[1 + index], floor);
        }
        let (range, depth) = ((max + 2 * near) / (2 * near + 1) + 1, (max.ilog2() + 1).max(2));
        let contexts = [Statistics { a: ((range + 32) / 64).max(2).into(), b: 0, c: 0, n: 1 }; 367];
        let (limit, reset) = (2 * (depth + depth.max(8)), or(preset[4], 64).into());
        Ok(Self { data, byte: 0, left: 0, max, near, range, limit, thresholds, reset, contexts })
    }

    fn bits(&mut self, count: u32) -> Result<i32> {
        let mut value = 0;
        for _ in 0..count {
            if self.left == 0 {
                // A zero bit is stuffed after each 0xff, and a one there starts a marker.
                self.left = if self.byte == 0xff { 7 } else { 8 };
                self.byte =
                    *self.data.split_off_first().filter(|&&byte| self.left == 8 || byte < 0x80).context(DAMAGED)?;
            }
            self.left -= 1;
            value = value << 1 | i32::from(self.byte >> self.left & 1);
        }
        Ok(value)
    }

    /// A Golomb code for errors whose mean size is `a / n`, and its parameter k.
    fn golomb(&mut self, a: i64, n: i64, limit: u32) -> Result<(i32, u32)> {
        let (k, escape_bits) = ((0..20).find(|k| n << k >= a).context(DAMAGED)?, (self.range - 1).ilog2() + 1);
        for zeros in 0..limit.saturating_sub(escape_bits) {
            if self.bits(1)? == 1 {
                let is_escape = zeros + escape_bits + 1 == limit;
                return Ok((
                    if is_escape { self.bits(escape_bits)? + 1 } else { ((zeros as i32) << k) + self.bits(k)? },
                    k,
                ));
            }
        }
        bail!(DAMAGED)
    }

    fn reconstruct(&self, predicted: i32, error: i32) -> i32 {
        let step = 2 * self.near + 1;
        let value = predicted.saturating_add(error.saturating_mul(step));
        let wrap = i32::from(value < -self.near) - i32::from(value > self.max + self.near);
        (value + wrap * self.range * step).clamp(0, self.max)
    }

    /// The signed context of sample `x`, from the gradients around it.
    fn context(&self, [above, line]: &[Vec<i32>; 2], x: usize) -> i32 {
        let [t1, t2, t3] = self.thresholds;
        let level = |d: i32| {
            d.signum() * [self.near + 1, t1, t2, t3].iter().map(|&step| i32::from(d.abs() >= step)).sum::<i32>()
        };
        81 * level(above[x + 1] - above[x]) + 9 * level(above[x] - above[x - 1]) + level(above[x - 1] - line[x - 1])
    }

    /// A sample from its neighbours to the left, above, and above to the left.
    fn regular(&mut self, context: i32, [left, up, corner]: [i32; 3]) -> Result<i32> {
        let (sign, index) = (if context < 0 { -1 } else { 1 }, context.unsigned_abs() as usize);
        let Statistics { mut a, mut b, mut c, mut n } = self.contexts[index];
        let predicted = ((left + up - corner).clamp(left.min(up), left.max(up)) + sign * c).clamp(0, self.max);
        let (code, k) = self.golomb(a, n, self.limit)?;
        let error = (code >> 1) ^ -(code & 1) ^ -i32::from(k == 0 && self.near == 0 && 2 * b <= -n);
        (a, b) = (a + i64::from(error.abs()), b + i64::from(error) * i64::from(2 * self.near + 1));
        if n == self.reset {
            (a, b, n) = (a >> 1, b >> 1, n >> 1);
        }
        n += 1;
        if b <= -n {
            (b, c) = ((b + n).max(1 - n), (c - 1).max(-128));
        } else if b > 0 {
            (b, c) = ((b - n).min(0), (c + 1).min(127));
        }
        self.contexts[index] = Statistics { a, b, c, n };
        Ok(self.reconstruct(predicted, sign * error))
    }

    /// The sample that ends a run.
    fn interruption(&mut self, [left, up]: [i32; 2], is_alone: bool, run_bits: u32) -> Result<i32> {
        let is_level = is_alone && (left - up).abs() <= self.near;
        let (index, kind) = (365 + usize::from(is_level), i32::from(is_level));
        let Statistics { mut a, mut b, c, mut n } = self.contexts[index];
        let (code, k) = self.golomb(a + (n >> 1) * i64::from(kind), n, self.limit - run_bits - 1)?;
        let (is_odd, size) = ((code + kind) & 1 == 1, (code + kind + 1) / 2);
        let error = if (k != 0 || 2 * b >= n) == is_odd { -size } else { size };
        (a, b) = (a + i64::from((code + 1 - kind) >> 1), b + i64::from(error < 0));
        if n == self.reset {
            (a, b, n) = (a >> 1, b >> 1, n >> 1);
        }
        self.contexts[index] = Statistics { a, b, c, n: n + 1 };
        Ok(if is_level {
            self.reconstruct(left, error)
        } else {
            self.reconstruct(up, if left > up { -error } else { error })
        })
    }

    /// The length of a run, which the line's end stops at `room`.
    fn run(&mut self, step: &mut usize, room: usize) -> Result<usize> {
        let mut len = 0;
        while self.bits(1)? == 1 {
            len += 1 << J[*step];
            *step = (*step + usize::from(len <= room)).min(31);
            if len >= room {
                return Ok(room);
            }
        }
        Some(len + self.bits(J[*step])? as usize).filter(|&len| len < room).context(DAMAGED)
    }

    /// One line of the components that are coded together. Each has the line above and its own, with a margin of one.
    fn line(&mut self, lines: &mut [[Vec<i32>; 2]], step: &mut usize, width: usize) -> Result<()> {
        let (mut x, is_alone) = (1, lines.len() == 1);
        while x <= width {
            let contexts: [i32; 3] =
                std::array::from_fn(|index| lines.get(index).map_or(0, |pair| self.context(pair, x)));
            if contexts != [0; 3] {
                for ([above, line], context) in lines.iter_mut().zip(contexts) {
                    line[x] = self.regular(context, [line[x - 1], above[x], above[x - 1]])?;
                }
            } else {
                let (start, len) = (x, self.run(step, width + 1 - x)?);
                x += len;
                for [above, line] in lines.iter_mut() {
                    let left = line[start - 1];
                    line[start..x].fill(left);
                    if x <= width {
                        line[x] = self.interruption([left, above[x]], is_alone, J[*step])?;
                    }
                }
                *step = step.saturating_sub(usize::from(x <= width));
            }
            x += 1;
        }
        Ok(())
    }

    fn decode(mut self, [width, height]: [usize; 2], components: usize, by_sample: bool) -> Result<Vec<Vec<i32>>> {
        let mut lines = vec![[vec![0; width + 2], vec![0; width + 2]]; components];
        let (mut planes, mut steps) = (vec![Vec::new(); components], [0; 3]);
        for _ in 0..height {
            for [above, line] in &mut lines {
                std::mem::swap(above, line);
                (line[0], above[width + 1]) = (above[1], above[width]);
            }
            for (together, step) in lines.chunks_mut(if by_sample { components } else { 1 }).zip(&mut steps) {
                self.line(together, step, width)?;
            }
            planes.iter_mut().zip(&lines).for_each(|(plane, [_, line])| plane.extend(&line[1..=width]));
        }
        Ok(planes)
    }
}
