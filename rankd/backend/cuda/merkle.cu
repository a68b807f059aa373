// SHA-256 for the Merkle tree, a thread a subtree. A hash is eight words, as the rounds hold them.
// Everything is unrolled, so the padding folds into constants and all words stay in registers.

struct alignas(16) Hash {
    u32 words[8];
};

INLINE u32 rotate(u32 word, int bits) { return __funnelshift_r(word, word, bits); }

INLINE Hash compress(Hash state, u32 (&w)[16]) {
    constexpr u32 K[64] = {SHA_ROUND_CONSTANTS};
    auto [a, b, c, d, e, f, g, h] = state.words;
#pragma unroll
    for (int i = 0; i < 64; i++) {
        if (i >= 16) {
            // Plain shifts here: the compiler folds them on constants, as it does not the intrinsic.
            u32 x = w[(i - 15) % 16], y = w[(i - 2) % 16];
            w[i % 16] += ((x >> 7 | x << 25) ^ (x >> 18 | x << 14) ^ x >> 3) + w[(i - 7) % 16] +
                         ((y >> 17 | y << 15) ^ (y >> 19 | y << 13) ^ y >> 10);
        }
        u32 first = K[i] + w[i % 16] + h + (g ^ (e & (f ^ g))) + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25));
        u32 second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (b ^ ((a ^ b) & (b ^ c)));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    const u32* old = state.words;
    return {{old[0] + a, old[1] + b, old[2] + c, old[3] + d, old[4] + e, old[5] + f, old[6] + g, old[7] + h}};
}

constexpr u32 END_OF_MESSAGE = 0x80000000;

INLINE Hash leaf(u64 value) {
    u32 block[16] = {__byte_perm(value, 0, 0x0123), __byte_perm(value >> 32, 0, 0x0123), END_OF_MESSAGE};
    block[15] = 64;
    return compress({{SHA_INITIAL}}, block);
}

INLINE Hash parent(Hash left, Hash right) {
    u32 block[16], padding[16] = {END_OF_MESSAGE};
    padding[15] = 512;
#pragma unroll
    for (int i = 0; i < 8; i++) block[i] = left.words[i], block[8 + i] = right.words[i];
    return compress(compress({{SHA_INITIAL}}, block), padding);
}

// The loops are not unrolled: one copy of each hash already fills the instruction cache.
KERNEL hash_groups(i64 count, Span<u64> values, Span<Hash> hashes) {
    i64 group = thread_number();
    if (group >= count) return;
    Hash waiting[GROUP_HEIGHT + 1];
#pragma unroll 1
    for (int i = 0, depth = 0; i < 1 << GROUP_HEIGHT; i++) {
        Hash hash = leaf(values[(group << GROUP_HEIGHT) + i]);
#pragma unroll 1
        for (int carry = i; carry & 1; carry >>= 1) hash = parent(waiting[--depth], hash);
        waiting[depth++] = hash;
    }
    hashes[group] = waiting[0];
}

KERNEL hash_pairs(i64 count, Span<Hash> children, Span<Hash> hashes) {
    i64 node = thread_number();
    if (node < count) hashes[node] = parent(children[2 * node], children[2 * node + 1]);
}
