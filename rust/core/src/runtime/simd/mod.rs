//! The few vector operations that the accelerators need, on blocks of 64 bytes.
//!
//! An algorithm is written once as a [`Kernel`], and [`Level::run`] compiles it for each back end.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
mod operations;
mod portable;

pub(crate) use operations::{Block, Kernel, Simd};

#[derive(Clone, Copy)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Level {
    pub fn detect(allowed: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        let best = avx2::Avx2::detect().map(Self::Avx2);
        #[cfg(target_arch = "aarch64")]
        let best = Some(Self::Neon);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let best = None;
        best.filter(|_| allowed).unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon => "NEON",
        }
    }

    #[inline]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self {
            Self::Portable => kernel.run(portable::Portable),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(avx2) => avx2.run(kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => kernel.run(neon::Neon),
        }
    }
}

/// The 64 bytes from `at`, with zeros past the end.
#[inline(always)]
pub(crate) fn load(bytes: &[u8], at: usize) -> Block {
    let rest = &bytes[at..];
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut block = [0; 64];
        block[..rest.len()].copy_from_slice(rest);
        block
    })
}

/// A mask of the lowest `count` bits, or of all 64.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        at
    })
}

#[inline(always)]
pub fn prefetch<T>(_place: *const T) {
    #[cfg(target_arch = "x86_64")]
    avx2::prefetch(_place);
    #[cfg(target_arch = "aarch64")]
    neon::prefetch(_place);
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Both<'a>(&'a [u8; 128], &'a Block);

    impl Kernel for Both<'_> {
        type Output = (Block, [u64; 8], u32);

        fn run<S: Simd>(self, simd: S) -> Self::Output {
            let masks = std::array::from_fn(|bit| simd.flagged(self.1, 1 << bit));
            (simd.translate(self.0, self.1), masks, simd.min(&bytemuck::cast(*self.0)))
        }
    }

    #[test]
    fn every_back_end_agrees_with_the_definition_at_every_alignment() {
        let mut rng = fastrand::Rng::with_seed(1);
        for at in (0..64).cycle().take(640) {
            let table: [u8; 128] = std::array::from_fn(|_| rng.u8(..));
            let bytes: [u8; 128] = std::array::from_fn(|_| rng.u8(..));
            let block: &Block = bytes[at..].first_chunk().unwrap();
            let translated = block.map(|byte| table.get(usize::from(byte)).copied().unwrap_or(0x80));
            let masks = std::array::from_fn(|bit| (0..64).map(|i| u64::from(block[i] >> bit & 1) << i).sum());
            let min = bytemuck::cast::<_, [u32; 32]>(table).into_iter().min().unwrap();
            for level in [Level::detect(false), Level::detect(true)] {
                assert_eq!(level.run(Both(&table, block)), (translated, masks, min), "{}", level.name());
            }
        }
    }
}
