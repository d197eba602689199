//! The host's types and the registry, against what the SPU compiler makes of the same declarations.

mod headers;

use std::fmt::Write;
use std::fs;

use spe_rt::{
    Arg, Char, ClType, Device, Double, Float, Float3, Int, Kernel, Long, Program, Queue, Result, Scalar,
    Short, Simulator, Uchar, Uint, Uint4, Ulong, Ushort, Vector2, Vector3, Vector4, Vector8, Vector16,
    Workers, cl_struct,
};

/// Builds one source file, which may include `spe_offload.h`.
fn build(name: &str, source: &str) -> Result<Program, spe_build::Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), source).unwrap();
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/spu");
    let image = spe_build::Build::new("test.elf").folder(folder.path()).file(name).flag(include).compile()?;
    Ok(Program::from_bytes(image.bytes()).unwrap())
}

fn queue() -> Result<Queue> {
    Ok(Device::with_spes(&Simulator::new()?.into(), 1)?.queue())
}

/// A type's name, size and alignment on the host, and a value whose bytes count up from 1.
struct Sample {
    name: String,
    layout: [usize; 2],
    value: Arg,
}

fn sample<T: ClType>() -> Sample {
    let bytes = Vec::from_iter((1..=size_of::<T>()).map(|byte| byte as u8));
    let value = T::read_from_bytes(&bytes).unwrap().into();
    Sample { name: T::type_name(), layout: [size_of::<T>(), T::ALIGN], value }
}

fn family<T: Scalar>() -> [Sample; 6] {
    [
        sample::<T>(),
        sample::<Vector2<T>>(),
        sample::<Vector3<T>>(),
        sample::<Vector4<T>>(),
        sample::<Vector8<T>>(),
        sample::<Vector16<T>>(),
    ]
}

#[test]
fn all_sixty_types_have_the_compilers_size_and_alignment_and_arrive_as_arguments() -> Result<()> {
    #[rustfmt::skip]
    let families = [
        family::<Char>(), family::<Uchar>(), family::<Short>(), family::<Ushort>(), family::<Int>(),
        family::<Uint>(), family::<Long>(), family::<Ulong>(), family::<Float>(), family::<Double>(),
    ];
    let mut source = String::new();
    for Sample { name, .. } in families.as_flattened() {
        let body = format!(
            "struct member {{ char first; {name} second; }};
             *out = (uint4){{sizeof value, __alignof__({name}), __builtin_offsetof(struct member, second),
                             ((uchar *)&value)[sizeof value / 2]}};"
        );
        writeln!(source, "__kernel void measure_{name}(__global uint4 *out, {name} value) {{ {body} }}")
            .unwrap();
    }
    let (kernels, queue) = (Kernel::all(&build("types.cl", &source).unwrap())?, queue()?);
    let out = queue.device().machine().buffer::<Uint4>(1)?;
    assert_eq!(kernels.len(), 60);
    for Sample { name, layout: [size, align], value } in families.into_iter().flatten() {
        let kernel = kernels.iter().find(|kernel| kernel.name() == format!("measure_{name}")).unwrap();
        queue.launch(kernel, 1, (&out, value))?.wait()?;
        assert_eq!(out.get(0)?.get().map(|word| word as usize), [size, align, align, size / 2 + 1], "{name}");
    }
    Ok(())
}

cl_struct! {
    #[derive(Default)]
    struct Limits {
        low: Long,
        high: Ulong,
        steps: [[Char; 4]; 2],
    }

    #[derive(Default)]
    struct Scene {
        light: Float3,
        limits: [Limits; 2],
    }
}

#[test]
fn a_generated_declaration_serves_a_kernel() -> Result<()> {
    let kernel = "__kernel void shade(__global Scene *out, Scene scene)
        { out->limits[1].low = scene.limits[0].low * scene.limits[1].steps[1][3] + (int)scene.light[2]; }";
    let source = Limits::c_declaration() + &Scene::c_declaration() + kernel;
    let (shade, queue) = (Kernel::new(&build("scene.cl", &source).unwrap(), "shade")?, queue()?);
    let mut scene = Scene { light: [0.0, 0.0, 5.0].into(), ..Scene::default() };
    (scene.limits[0].low, scene.limits[1].steps[1][3]) = ((1 << 40).into(), -2);
    let out = queue.device().machine().buffer::<Scene>(1)?;
    queue.launch(&shade, 1, (&out, scene))?.wait()?;
    assert_eq!(out.get(0)?.limits[1].low, 5 - (1 << 41));
    Ok(())
}

#[test]
fn a_generated_declaration_serves_plain_c_and_refuses_another_layout() -> Result<()> {
    let source = Limits::c_declaration()
        + r#"#include <spe_offload.h>
        static void fill(const Limits *limits, const spe_tile *tile)
        {
            for (uint32_t i = 0; i < tile->count; i++)
                ((int64_t *)tile->data[0])[i] = limits->low + limits->steps[0][0];
        }
        SPE_OFFLOAD_LOOP(fill, Limits, SPE_OUT(int64_t));"#;
    let cell = Simulator::new()?;
    let out = cell.buffer::<Long>(3)?;
    let limits = Limits { low: (1 << 40).into(), steps: [[-1; 4]; 2], ..Limits::default() };
    Workers::new(&cell, &build("fill.c", &source).unwrap(), 2)?.run_loop("fill", &limits, (&out,))?;
    assert_eq!(out.to_vec(), [(1 << 40) - 1; 3]);

    let refusal = build("fill.c", &source.replace("__INT64_TYPE__ low", "char low[12]")).unwrap_err();
    assert!(refusal.to_string().contains("Limits has another layout on the host"), "{refusal}");
    Ok(())
}

#[test]
fn the_manuals_kernel_and_loop_work() -> Result<()> {
    let blocks = include_str!("../../../docs/guide/offload.md").split("```c\n").skip(1);
    let sources = Vec::from_iter(blocks.flat_map(|rest| rest.split("```").next()));
    let [scale, saxpy] = sources[..] else { panic!("the manual has {} blocks of C", sources.len()) };
    let queue = queue()?;
    let cell = queue.device().machine();
    let (x, y) = (cell.buffer_from(&[Float::new(2.0); 5])?, cell.buffer_from(&[Float::new(1.0); 5])?);
    queue.launch(&Kernel::new(&build("scale.cl", scale).unwrap(), "scale")?, 5, (&x, 1.5f32))?.wait()?;
    Workers::new(cell, &build("saxpy.c", saxpy).unwrap(), 2)?.run_loop(
        "saxpy",
        &Float::new(2.0),
        (&x, &y),
    )?;
    assert_eq!(y.to_vec(), [7.0; 5]);
    Ok(())
}
