// Ray casting. src/view/host/rays.rs does the same on the CPU.
#include "head_on.cuh"

constexpr int TRANSFER_ENTRIES = 512;
// Once this little light gets through, nothing behind is seen.
constexpr float OPAQUE = 0.02f;
// A step that adds less than this to its pixel is not worth six reads for its shading.
constexpr float FAINT = 0.002f;

// fmaxf passes over NaN.
template <bool HOLES>
__device__ void brightest(const Picture& picture, const Frustum& frustum) {
    int2 at = this_pixel();
    Ray ray(frustum, at);
    unsigned pixel[1] = {picture.background};
    if (ray.enter < ray.leave) {
        paint<HOLES>(picture, pixel, 0.f, [&](const Operand& operand, float (&values)[1]) {
            Field<HOLES> field = {operand.texture, operand.presence, frustum.sign, 0.f};
            float most = field(ray.at(ray.enter)), t = floorf(ray.enter) + 1.f;
#pragma unroll 4
            for (int left = ceilf(ray.leave - t); left > 0; left--, t++) most = fmaxf(most, field(ray.at(t)));
            values[0] = most * frustum.sign * operand.weight;
        });
    }
    store(picture, at.x, at.y, pixel[0]);
}

// Colour already multiplied by opacity, and the light that gets through.
struct Seen {
    float3 color;
    float through;
};

// Two lamps and a highlight, on the surface that the gradient is normal to. Where there is hardly any, no shading.
template <bool HOLES>
__device__ float3 lit(const Frustum& frustum, Field<HOLES> field, float3 p, float3 color) {
    float3 x = {1.f, 0.f, 0.f}, y = {0.f, 1.f, 0.f}, z = {0.f, 0.f, 1.f};
    auto difference = [&](float3 axis) { return field.filled(p + axis) - field.filled(p - axis); };
    float3 slope =
        frustum.slopes[0] * difference(x) + frustum.slopes[1] * difference(y) + frustum.slopes[2] * difference(z);
    float square = dot(slope, slope) + 1e-20f, sure = __saturatef(square * 4e3f);
    // A surface that is seen edge-on faces the lower values, whatever the rounding.
    float3 normal = slope * rsqrtf(square);
    normal = normal * (dot(normal, frustum.eye) > 1e-3f ? 1.f : -1.f);
    float diffuse = 0.2f + 0.6f * __saturatef(dot(normal, frustum.light)) + 0.3f * dot(normal, frustum.eye);
    float shine = __saturatef(dot(normal, frustum.halfway));
    for (int squarings = 0; squarings < 5; squarings++) shine *= shine;
    return color * (0.75f + sure * (diffuse - 0.75f)) + make_float3(1.f, 1.f, 1.f) * (0.16f * sure * shine);
}

// The share of the light that reaches a point of a surface, from how much of its surroundings is solid.
template <bool HOLES>
__device__ float exposure(const Frustum& frustum, Field<HOLES> field, float3 p) {
    float solid = 0.f;
#pragma unroll 1
    for (int z = -1; z <= 1; z++)
#pragma unroll 1
        for (int y = -1; y <= 1; y++)
#pragma unroll
            for (int x = -1; x <= 1; x++)
                if (x | y | z)
                    solid +=
                        __saturatef((field.filled(p + frustum.reach * make_float3(x, y, z)) - frustum.level) * 8.f + 0.5f);
    return fminf(1.9f - solid * (1.6f / 26), 1.f);
}

// Where the ray enters within the solid, the cut shows the values.
__device__ inline Seen cut_face(float3 color, float share) { return {color * (0.2f + 0.8f * __saturatef(share)), 0.f}; }

template <bool HOLES>
__device__ Seen surface(const Frustum& frustum, const Ray& ray, Field<HOLES> field, float3 color) {
    float before = ray.enter, share = field(ray.at(before));
    if (share >= frustum.level) return cut_face(color, share);
    for (float t = floorf(before) + 1.f; t < ray.leave; before = t++) {
        if (!(field(ray.at(t)) >= frustum.level)) continue;
        for (int halvings = 0; halvings < 6; halvings++) {
            float middle = 0.5f * (before + t);
            if (field(ray.at(middle)) >= frustum.level) t = middle;
            else before = middle;
        }
        return {lit(frustum, field, ray.at(t), color) * exposure(frustum, field, ray.at(t)), 0.f};
    }
    return {{}, 1.f};
}

// `sums` holds running sums of extinction, and of colour times extinction, so a step takes in every value between its
// ends: a thin shell is never stepped over. Entries below `first_seen` are clear.
template <bool SHADED, bool HOLES>
__device__ Seen accumulate(const Frustum& frustum, const Ray& ray, Field<HOLES> field, const float4* sums,
                           int first_seen, bool tinted, float3 tint) {
    auto index = [](float share) { return (int)rounded(__saturatef(share) * (TRANSFER_ENTRIES - 1)); };
    auto between = [&](int low, int high) { return __ldg(sums + high + 1) + __ldg(sums + low) * -1.f; };
    auto hue = [&](float4 sum) { return tinted ? tint : make_float3(sum.x, sum.y, sum.z) * __fdividef(1.f, sum.w); };
    float before = ray.enter, share = field(ray.at(before)), exposed = 1.f;
    int last = index(share);
    if (SHADED && share >= frustum.level && between(last, last).w > 0.f)
        return cut_face(hue(between(last, last)), share);
    Seen seen = {{}, 1.f};
    bool in_hole = HOLES && isnan(share);
    float t = floorf(before) + 1.f, ahead = field(ray.at(t));
    for (; t < ray.leave && seen.through > OPAQUE; before = t++) {
        bool leaves_hole = in_hole;
        in_hole = HOLES && isnan(ahead);
        // No values lie between a hole and the sample after it.
        int next = index(ahead), from = leaves_hole ? next : last, low = min(from, next), high = max(from, next);
        // The next read is under way while this step is worked out.
        ahead = field(ray.at(t + 1.f)), last = next;
        if (in_hole || high < first_seen) continue;
        float4 sum = between(low, high);
        if (sum.w <= 0.f) continue;
        float stopped =
            seen.through * (1.f - __expf(-__fdividef(sum.w * frustum.length * (t - before), high + 1 - low)));
        // Shading where the step is nearest to the solid's surface leaves no trace of where the steps fall.
        float crossing = __saturatef(__fdividef(frustum.level * (TRANSFER_ENTRIES - 1) - from, next - from + 1e-3f));
        float3 color = hue(sum), p = ray.at(before + (t - before) * (leaves_hole ? 0.5f : crossing));
        if (SHADED) color = stopped > FAINT ? lit(frustum, field, p, color) : color * 0.75f;
        if (SHADED && seen.through >= 0.5f && seen.through - stopped < 0.5f) exposed = exposure(frustum, field, p);
        seen = {seen.color + color * stopped, seen.through - stopped};
    }
    return {seen.color * exposed, seen.through};
}

// Casts each band alone, and adds them up. HEAD_ON, rays leave out what is below the share `least`.
template <bool HOLES, bool HEAD_ON, class Cast>
__device__ void cast_bands(const Picture& picture, const Frustum& frustum, float least, bool both_ends, Cast cast) {
    int2 at = this_pixel();
    Ray whole(frustum, at);
    Seen all = {{}, 1.f};
    bool is_needed = HEAD_ON ? __syncthreads_or(whole.enter < whole.leave) : whole.enter < whole.leave;
#pragma unroll 1
    for (int b = 0; b < picture.band_count && is_needed; b++) {
        const Band& band = picture.bands[b];
        const Operand& operand = band.operands[0];
        Field<HOLES> field = {operand.texture, operand.presence, band.gain.x * operand.weight, band.offset.x};
        Ray ray = whole;
        if constexpr (HEAD_ON) ray = Columns(frustum).trimmed(whole, field, least, both_ends);
        if (ray.enter >= ray.leave) continue;
        Seen seen = cast(ray, field, band.color);
        all = {all.color + seen.color, all.through * seen.through};
    }
    store(picture, at.x, at.y, pack(all.color + unpack(picture.background) * all.through));
}

template <bool HOLES, bool HEAD_ON>
__device__ void surfaces(const Picture& picture, const Frustum& frustum) {
    auto cast = [&](const Ray& ray, Field<HOLES> field, float3 color) { return surface(frustum, ray, field, color); };
    cast_bands<HOLES, HEAD_ON>(picture, frustum, frustum.level, false, cast);
}

// What is shaded mostly stops its rays before their end.
template <bool SHADED, bool HOLES, bool HEAD_ON>
__device__ void composite(const Picture& picture, const Frustum& frustum, const float4* sums, int first_seen) {
    float least = first_seen > 0 ? (first_seen - 0.5f) / (TRANSFER_ENTRIES - 1) : -1e30f;
    cast_bands<HOLES, HEAD_ON>(picture, frustum, least, !SHADED, [&](const Ray& ray, Field<HOLES> field, float3 color) {
        return accumulate<SHADED>(frustum, ray, field, sums, first_seen, picture.paint == ADDED, color);
    });
}

KERNEL(maximum) { brightest<false>(picture, frustum); }
KERNEL(maximum_holes) { brightest<true>(picture, frustum); }

KERNEL(maximum_head_on, float grain) {
    int2 at = this_pixel();
    Ray ray(frustum, at);
    unsigned pixel[1] = {};
    if (__syncthreads_or(ray.enter < ray.leave)) {
        Columns columns(frustum);
        paint<false>(picture, pixel, 0.f, [&](const Operand& operand, float (&values)[1]) {
            Field<false> field = {operand.texture, operand.presence, frustum.sign, 0.f};
            float most = fmaxf(field(ray.at(ray.enter)), columns.brightest(ray, field, grain));
            values[0] = most * frustum.sign * operand.weight;
        });
    }
    store(picture, at.x, at.y, ray.enter < ray.leave ? pixel[0] : picture.background);
}

#define KERNELS(suffix, HOLES, HEAD_ON)                                        \
    KERNEL(isosurface##suffix) { surfaces<HOLES, HEAD_ON>(picture, frustum); } \
    KERNEL(composite_flat##suffix, const float4* sums, int first_seen) {       \
        composite<false, HOLES, HEAD_ON>(picture, frustum, sums, first_seen);  \
    }                                                                          \
    KERNEL(composite_shaded##suffix, const float4* sums, int first_seen) {     \
        composite<true, HOLES, HEAD_ON>(picture, frustum, sums, first_seen);   \
    }

KERNELS(, false, false)
KERNELS(_holes, true, false)
KERNELS(_head_on, false, true)
