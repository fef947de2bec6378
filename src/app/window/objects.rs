//! GL objects, each owned by a type that deletes it. The context is current on the one thread that has them.

use std::sync::Arc;

use glow::HasContext;

use crate::error::{Error, Result};

pub type Gl = Arc<glow::Context>;

/// A GL name, with the function that deletes it.
pub struct Owned<Name: Copy> {
    gl: Gl,
    pub name: Name,
    delete: unsafe fn(&glow::Context, Name),
}

impl<Name: Copy> Owned<Name> {
    /// `create` and `delete` are a pair of `glow::Context`'s methods.
    pub fn new(
        gl: &Gl,
        create: unsafe fn(&glow::Context) -> Result<Name, String>,
        delete: unsafe fn(&glow::Context, Name),
    ) -> Result<Self> {
        // SAFETY: the context is current.
        let name = unsafe { create(gl) }.map_err(Error::Failed)?;
        Ok(Self { gl: gl.clone(), name, delete })
    }
}

impl<Name: Copy> Drop for Owned<Name> {
    fn drop(&mut self) {
        // SAFETY: the context is current, and the name is this value's alone.
        unsafe { (self.delete)(&self.gl, self.name) }
    }
}

/// An RGBA8 texture that is read pixel for pixel.
pub struct Texture {
    pub object: Owned<glow::Texture>,
    pub size: [usize; 2],
}

impl Texture {
    pub fn new(gl: &Gl, size: [usize; 2]) -> Result<Self> {
        let object = Owned::new(gl, HasContext::create_texture, HasContext::delete_texture)?;
        let ([width, height], nothing) = (size.map(|side| side as i32), glow::PixelUnpackData::Slice(None));
        // SAFETY: the context is current, and no pixels are passed.
        unsafe {
            gl.bind_texture(glow::TEXTURE_2D, Some(object.name));
            gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MIN_FILTER, glow::NEAREST as i32);
            gl.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MAG_FILTER, glow::NEAREST as i32);
            gl.tex_image_2d(
                glow::TEXTURE_2D,
                0,
                glow::RGBA8 as i32,
                width,
                height,
                0,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                nothing,
            );
        }
        Ok(Self { object, size })
    }

    /// Fills it from the host, or with `None` from the bound pixel buffer.
    pub fn write(&self, pixels: Option<&[u8]>) {
        assert!(pixels.is_none_or(|pixels| pixels.len() == 4 * self.size[0] * self.size[1]));
        let from =
            pixels.map_or(glow::PixelUnpackData::BufferOffset(0), |pixels| glow::PixelUnpackData::Slice(Some(pixels)));
        let (gl, [width, height]) = (&self.object.gl, self.size.map(|side| side as i32));
        // SAFETY: the context is current, and a slice has the texture's size.
        unsafe {
            gl.bind_texture(glow::TEXTURE_2D, Some(self.object.name));
            gl.tex_sub_image_2d(glow::TEXTURE_2D, 0, 0, 0, width, height, glow::RGBA, glow::UNSIGNED_BYTE, from);
        }
    }

    pub fn read(&self) -> Vec<u8> {
        let (gl, mut pixels) = (&self.object.gl, vec![0; 4 * self.size[0] * self.size[1]]);
        // SAFETY: the context is current, and the vector has the texture's size.
        unsafe {
            gl.bind_texture(glow::TEXTURE_2D, Some(self.object.name));
            gl.get_tex_image(
                glow::TEXTURE_2D,
                0,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                glow::PixelPackData::Slice(Some(&mut pixels)),
            );
        }
        pixels
    }
}

/// Shaders that make their vertices from `gl_VertexID` alone.
pub struct Program {
    object: Owned<glow::Program>,
    no_vertices: Owned<glow::VertexArray>,
}

impl Program {
    pub fn new(gl: &Gl, vertex: &str, fragment: &str) -> Result<Self> {
        let object = Owned::new(gl, HasContext::create_program, HasContext::delete_program)?;
        // SAFETY: the context is current, and each name was just made by it.
        unsafe {
            for (kind, source) in [(glow::VERTEX_SHADER, vertex), (glow::FRAGMENT_SHADER, fragment)] {
                let shader = gl.create_shader(kind).map_err(Error::Failed)?;
                gl.shader_source(shader, source);
                gl.compile_shader(shader);
                let failure = (!gl.get_shader_compile_status(shader)).then(|| gl.get_shader_info_log(shader));
                gl.attach_shader(object.name, shader);
                gl.delete_shader(shader);
                failure.map_or(Ok(()), |log| Err(Error::Failed(format!("a shader does not compile: {log}"))))?;
            }
            gl.link_program(object.name);
            if !gl.get_program_link_status(object.name) {
                return Err(Error::Failed(format!("shaders do not link: {}", gl.get_program_info_log(object.name))));
            }
        }
        Ok(Self {
            object,
            no_vertices: Owned::new(gl, HasContext::create_vertex_array, HasContext::delete_vertex_array)?,
        })
    }

    pub fn draw_triangles(&self, vertices: usize, uniforms: &[(&str, f32)]) {
        let gl = &self.object.gl;
        // SAFETY: the context is current, and the shaders read no vertex data.
        unsafe {
            gl.use_program(Some(self.object.name));
            for &(name, value) in uniforms {
                gl.uniform_1_f32(gl.get_uniform_location(self.object.name, name).as_ref(), value);
            }
            gl.bind_vertex_array(Some(self.no_vertices.name));
            gl.draw_arrays(glow::TRIANGLES, 0, vertices as i32);
        }
    }
}
