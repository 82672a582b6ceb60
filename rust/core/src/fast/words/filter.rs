//! A set that may also admit other keys, and is small enough to stay in the CPU's cache: a Bloom filter.

const MOST_WORDS: usize = 1 << 14;

/// Each key has three bits in one word. The words are a power of two.
pub(super) struct Filter(Box<[u64]>);

impl Filter {
    pub fn new() -> Self {
        Self(bytemuck::zeroed_slice_box(MOST_WORDS))
    }

    pub fn insert(&mut self, key: u64) {
        let (word, bits) = self.place(key);
        self.0[word] |= bits;
    }

    #[inline(always)]
    pub fn may_contain(&self, key: u64) -> bool {
        let (word, bits) = self.place(key);
        self.0[word] & bits == bits
    }

    /// Folds it in half for as long as it admits about one in a hundred other keys at most.
    pub fn shrink(&mut self) {
        let ones = self.0.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let len = (ones / 14).next_power_of_two().min(self.0.len());
        let (kept, rest) = self.0.split_at_mut(len);
        rest.iter().enumerate().for_each(|(at, word)| kept[at & (len - 1)] |= word);
        self.0 = (&*kept).into();
    }

    #[inline(always)]
    fn place(&self, key: u64) -> (usize, u64) {
        let product = u128::from(key) * 0x9E37_79B9_7F4A_7C15;
        let hash = product as u64 ^ (product >> 64) as u64;
        let bit = |shift: u32| 1 << ((hash >> shift) % 64);
        ((hash >> 32) as usize & (self.0.len() - 1), bit(46) | bit(52) | bit(58))
    }
}
