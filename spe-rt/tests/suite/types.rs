//! The host's types.

use spe_rt::{
    Char, Char3, ClType, Double16, Float2, Float3, Float4, Int3, Int4, Long, Plain, Result, Uchar, Uchar3,
    Ulong, Ulong16, Ushort3, cl_struct,
};

cl_struct! {
    /// `Body` of `kernels.cl`.
    #[derive(Debug, Default, PartialEq)]
    pub(crate) struct Body {
        pub(crate) tag: Uchar,
        pub(crate) _padding: [u8; 15],
        pub(crate) position: Float3,
        pub(crate) ids: [Long; 2],
    }

    struct Pair {
        bodies: [[Body; 1]; 2],
        r#ref: Body,
    }
}

fn bytes<T: Plain>(value: T) -> Result<Vec<u8>> {
    Ok(crate::machine()?.buffer_from(&[value])?.cast::<u8>()?.to_vec())
}

#[test]
fn vectors_are_big_endian_and_three_components_take_the_room_of_four() -> Result<()> {
    assert_eq!(bytes(Ushort3::new([0x0102, 0x0304, 0x0506]))?, [1, 2, 3, 4, 5, 6, 0, 0]);
    assert_eq!(bytes(Float2::new([1.0, -2.0]))?, [0x3f, 0x80, 0, 0, 0xc0, 0, 0, 0]);
    assert_eq!((size_of::<Char3>(), Char3::ALIGN), (4, 4));
    assert_eq!((size_of::<Double16>(), Double16::ALIGN), (128, 128));
    Ok(())
}

#[test]
fn components_are_read_and_written_by_name_and_by_index() {
    let mut vector = Int4::from([1, 2, 3, 4]);
    vector[2] = 30.into();
    assert_eq!([vector.x(), vector.y(), vector.z(), vector.w()], [1, 2, 30, 4]);
    assert_eq!((vector.get(), vector[3].get()), ([1, 2, 30, 4], 4));
    assert_eq!(format!("{:?}", Uchar3::splat(7)), "uchar3[7, 7, 7]");
    assert_eq!(Ulong16::default(), Ulong16::splat(0));
}

#[test]
#[should_panic = "index out of bounds"]
fn the_padding_of_three_components_is_no_component() {
    let _ = Float3::default()[3];
}

#[test]
fn the_padding_of_three_components_does_not_count_in_a_comparison() -> Result<()> {
    let buffer = crate::machine()?.buffer_from(&[Int4::new([1, 2, 3, 99])])?;
    assert_eq!(buffer.cast::<Int3>()?.get(0)?, Int3::new([1, 2, 3]));
    Ok(())
}

#[test]
fn types_have_their_names_in_opencl() {
    let names = [Char::type_name(), Ulong::type_name(), Float3::type_name(), <[[Body; 1]; 2]>::type_name()];
    assert_eq!(names, ["char", "ulong", "float3", "Body[2][1]"]);
}

#[test]
fn a_declaration_has_each_inner_struct_once_and_first() {
    let text = Pair::c_declaration();
    let fields = Vec::from_iter(text.lines().filter(|line| line.starts_with("    ") && !line.contains("&&")));
    let expected = [
        "    unsigned char tag;",
        "    unsigned char _padding[15];",
        "    float3 position;",
        "    float __attribute__((vector_size(16))) position __attribute__((aligned(16)));",
        "    __INT64_TYPE__ ids[2];",
        "    Body bodies[2][1];",
        "    Body ref;",
    ];
    assert_eq!(fields, expected);
    assert_eq!(Float4::c_declaration(), "");
}
