"""C functions whose results no floating-point flag can change.

Flags let a compiler reorder sums and assume that nothing is NaN or infinite, and some define no macro that a header
could test. Linking with one also makes the processor read subnormal numbers as zero, in every file of the program.
So floats are compared as integers, and each step of a sum is hidden from the optimizer.

In these texts, `$name` is the prefix of functions and `$NAME` that of constants.
"""

# Excess precision leaves float constants unrounded, and rounds a sum twice. Clang reports none where floats have SSE
# and doubles do not, and gcc reports -1 where it mixes SSE with x87.
EXCESS_PRECISION = """\
(defined(FLT_EVAL_METHOD) && (FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2)) \\
    || (defined(__GNUC__) && (defined(__i386__) || defined(__x86_64__)) \\
        && (!defined(__SSE2_MATH__) || (!defined(__clang__) && __FLT_EVAL_METHOD__ < 0)))"""

RANKS = """\
/* Floats are compared by their bits, so that no compiler flag and no flush-to-zero mode can change an answer. */
#if defined(__GNUC__)
#define ${name}_hide(bits) __asm__("" : "+r"(bits)) /* the optimizer forgets that they came from a number */
#define ${name}_folded __attribute__((always_inline)) /* a call on a constant is a constant, at -Os too */
#else
#define ${name}_hide(bits) (void)0
#define ${name}_folded
#endif
#define ${NAME}_INFINITY INT32_C(0x7f800000) /* its bits, and its rank; every NaN has a greater magnitude */

typedef union { float value; uint32_t bits; } ${name}_float;

static inline ${name}_folded int32_t ${name}_magnitude(uint32_t bits) { return (int32_t)(bits & 0x7fffffff); }

static inline ${name}_folded int32_t ${name}_signed(uint32_t bits)
{
    return bits >> 31 ? -${name}_magnitude(bits) : ${name}_magnitude(bits);
}

/* A number's rank: an integer that compares as the number does. */
static inline ${name}_folded int32_t ${name}_rank(float value)
{
    const ${name}_float number = {value};
    return ${name}_signed(number.bits);
}
"""

DOUBLES = """\
/* The same value, rounded and with its past hidden from the optimizer, which then cannot reorder a sum. */
static inline double ${name}_pinned(double value)
{
#if defined(__GNUC__) && defined(__SSE2_MATH__)
    __asm__("" : "+x"(value));
    return value;
#elif defined(__GNUC__) && defined(__aarch64__)
    __asm__("" : "+w"(value));
    return value;
#else
    const volatile double stored = value;
    return stored;
#endif
}

static inline uint64_t ${name}_double_bits(const double *value)
{
    union { double value; uint64_t bits; } number = {*value};
    ${name}_hide(number.bits);
    return number.bits;
}

static inline int ${name}_is_nan(const double *value)
{
    return ${name}_double_bits(value) << 1 > UINT64_C(0x7ff0000000000000) << 1;
}
"""

NARROWING = """\
/* The bits of (float)(*x - origin). A subnormal float is a count of 2^-149, and so are the last bits of 2^-97. */
static inline uint32_t ${name}_narrowed(const double *x, double origin)
{
    if (${name}_is_nan(x)) {
        return ${NAME}_INFINITY + 1;
    }
    const double value = ${name}_pinned(*x - origin), size = ${name}_pinned(value < 0 ? -value : value);
    if (size < (double)FLT_MIN) {
        const double counted = size + (double)6.3108872e-30f;
        return (uint32_t)${name}_double_bits(&counted) | (uint32_t)(value < 0) << 31;
    }
    ${name}_float number = {(float)value};
    ${name}_hide(number.bits);
    return number.bits;
}
"""
