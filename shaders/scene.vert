#version 330 core
// The live scene's geometry, made from the vertex's number: a floor, a backdrop, a ring of thin posts, three balls and a knot.
// Each part is a grid of quads over (u, v). `VERTICES` in src/app/window/scene.rs is six times `END`.
uniform float seconds, aspect;
out vec3 world, normal, toward_eye;
out vec2 surface;
flat out int part;

const float TAU = 6.2831853;
const int BACKDROP = 1, POSTS = BACKDROP + 4, BALLS = POSTS + 96 * 4, KNOT = BALLS + 3 * 32 * 16, END = KNOT + 256 * 16;
const ivec2 CORNERS[6] = ivec2[](ivec2(0, 0), ivec2(1, 0), ivec2(1, 1), ivec2(0, 0), ivec2(1, 1), ivec2(0, 1));

vec3 around(float angle) {
    return vec3(cos(angle), 0.0, sin(angle));
}

vec2 on_grid(int quad, ivec2 size) {
    return vec2(ivec2(quad % size.x, quad / size.x % size.y) + CORNERS[gl_VertexID % 6]) / vec2(size);
}

vec3 trefoil(float t) {
    return (0.8 + 0.32 * cos(3.0 * t)) * around(2.0 * t + 0.5 * seconds) + vec3(0.0, 1.15 + 0.5 * sin(3.0 * t), 0.0);
}

void main() {
    int quad = gl_VertexID / 6;
    if (quad < BACKDROP) {
        part = 0;
        surface = 120.0 * (on_grid(0, ivec2(1)) - 0.5);
        normal = vec3(0.0, 1.0, 0.0);
        world = vec3(surface.x, 0.0, surface.y);
    } else if (quad < POSTS) {
        part = 1;
        surface = on_grid(quad - BACKDROP, ivec2(4, 1));
        normal = -around(TAU * surface.x);
        world = -58.0 * normal + vec3(0.0, 60.0 * surface.y - 1.0, 0.0);
    } else if (quad < BALLS) {
        part = 1;
        surface = on_grid(quad - POSTS, ivec2(4, 1));
        normal = around(TAU * surface.x);
        world = 6.0 * around(TAU * float((quad - POSTS) / 4) / 96.0) + 0.02 * normal + vec3(0.0, 1.6 * surface.y, 0.0);
    } else if (quad < KNOT) {
        int ball = (quad - BALLS) / (32 * 16);
        part = 2 + ball;
        surface = on_grid(quad - BALLS, ivec2(32, 16));
        float turn = TAU * float(ball) / 3.0 - 0.4 * seconds, rise = 0.5 * TAU * (surface.y - 0.5);
        normal = cos(rise) * around(TAU * surface.x + seconds) + vec3(0.0, sin(rise), 0.0);
        world = 2.3 * around(turn) + 0.45 * normal + vec3(0.0, 0.45, 0.0);
    } else {
        part = 5;
        surface = on_grid(quad - KNOT, ivec2(256, 16));
        float t = TAU * surface.x;
        vec3 centre = trefoil(t), along = normalize(trefoil(t + 0.01) - centre);
        vec3 side = normalize(cross(along, vec3(0.0, 1.0, 0.0)));
        normal = cos(TAU * surface.y) * side + sin(TAU * surface.y) * cross(along, side);
        world = centre + 0.2 * normal;
    }

    vec3 eye = 4.8 * around(0.12 * seconds) + vec3(0.0, 2.4, 0.0), forward = normalize(vec3(0.0, 0.8, 0.0) - eye);
    vec3 right = normalize(cross(forward, vec3(0.0, 1.0, 0.0))), up = cross(right, forward);
    toward_eye = eye - world;
    float depth = -dot(toward_eye, forward);
    // Upside down, so that the texture's row 0 is the picture's top. The near plane is at 0.1, and there is no far one.
    gl_Position = vec4(-2.2 / aspect * dot(toward_eye, right), 2.2 * dot(toward_eye, up), depth - 0.2, depth);
}
