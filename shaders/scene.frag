#version 330 core
// Textures, light, haze and Gaussian noise for the live scene.
uniform float seconds;
// The noise's standard deviation, where white is 1.
uniform float noise;
in vec3 world, normal, toward_eye;
in vec2 surface;
flat in int part;
out vec4 color;

const vec3 HAZE = vec3(0.5, 0.6, 0.72), SUN = vec3(0.48, 0.8, 0.36);
const vec3 BALL_COLORS[3] = vec3[](vec3(0.8, 0.1, 0.08), vec3(0.05, 0.5, 0.2), vec3(0.08, 0.2, 0.8));

// A checkerboard that fades to grey where a pixel covers many squares.
float checker(vec2 at) {
    vec2 wave = clamp((abs(fract(0.5 * at) - 0.5) - 0.25) / max(0.25 * fwidth(at), 1e-4), -1.0, 1.0);
    return 0.5 + 0.5 * wave.x * wave.y;
}

vec3 albedo() {
    if (part == 0) return mix(vec3(0.12, 0.11, 0.1), vec3(0.6, 0.55, 0.45), checker(1.5 * surface)) * (0.85 + 0.15 * checker(18.0 * surface));
    if (part == 1) return vec3(0.9);
    if (part == 5) return mix(vec3(0.85, 0.45, 0.05), vec3(0.25, 0.08, 0.02), checker(vec2(120.0 * surface.x + 4.0 * surface.y, 0.0)));
    return mix(BALL_COLORS[clamp(part - 2, 0, 2)], vec3(0.85), checker(surface * vec2(12.0, 6.0)));
}

uint scramble(uint n) {
    n = (n ^ n >> 16) * 0x45d9f3bu;
    n = (n ^ n >> 16) * 0x45d9f3bu;
    return n ^ n >> 16;
}

// Box and Muller's transform of two 16-bit uniform numbers.
float gaussian(uint seed) {
    uint bits = scramble(seed);
    return sqrt(-2.0 * log((float(bits >> 16) + 1.0) / 65537.0)) * cos(6.2831853 * float(bits & 0xffffu) / 65536.0);
}

void main() {
    vec3 facing = normalize(normal);
    float shine = part == 0 ? 0.0 : pow(max(dot(facing, normalize(SUN + normalize(toward_eye))), 0.0), 60.0);
    float shade = part == 0 ? mix(0.45, 1.0, smoothstep(0.6, 1.8, length(world.xz))) : 1.0;
    vec3 lit = albedo() * shade * (0.25 + 0.85 * max(dot(facing, SUN), 0.0)) + 0.6 * shine;
    vec3 seen = pow(mix(HAZE, lit, exp(-0.004 * dot(toward_eye, toward_eye))), vec3(1.0 / 2.2));
    uint seed = scramble(uint(gl_FragCoord.x) + 4096u * uint(gl_FragCoord.y)) + scramble(floatBitsToUint(seconds));
    color = vec4(seen + noise * vec3(gaussian(seed), gaussian(seed + 1u), gaussian(seed + 2u)), 1.0);
}
