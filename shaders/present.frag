#version 330 core
// Shows the picture pixel for pixel. Its row 0 is at the top, where GL's is at the bottom.
uniform sampler2D picture;
// The picture's top left corner, in the window's coordinates.
uniform float left, top;
out vec4 color;

void main() {
    color = vec4(texelFetch(picture, ivec2(gl_FragCoord.x - left, top - gl_FragCoord.y), 0).rgb, 1.0);
}
