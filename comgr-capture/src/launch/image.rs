//! Images and samplers, with OpenCL's constants under names that a person can edit.

use serde::{Deserialize, Serialize};

use crate::types::element::Element;

/// Declares an enum whose variants are OpenCL constants, spelled in lower case in a launch file.
macro_rules! constants {
    ($name:ident { $($variant:ident = $value:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum $name { $($variant = $value),* }

        impl $name {
            pub fn from_constant(constant: usize) -> Option<Self> {
                match constant { $($value => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

constants!(ImageType {
    Image2d = 0x10F1, Image3d = 0x10F2, Image2dArray = 0x10F3, Image1d = 0x10F4, Image1dArray = 0x10F5,
    Image1dBuffer = 0x10F6,
});
constants!(ChannelOrder {
    R = 0x10B0, A = 0x10B1, Rg = 0x10B2, Ra = 0x10B3, Rgb = 0x10B4, Rgba = 0x10B5, Bgra = 0x10B6, Argb = 0x10B7,
    Intensity = 0x10B8, Luminance = 0x10B9, Rx = 0x10BA, Rgx = 0x10BB, Rgbx = 0x10BC, Depth = 0x10BD, Srgb = 0x10BF,
    Srgbx = 0x10C0, Srgba = 0x10C1, Sbgra = 0x10C2, Abgr = 0x10C3,
});
constants!(ChannelType {
    SnormInt8 = 0x10D0, SnormInt16 = 0x10D1, UnormInt8 = 0x10D2, UnormInt16 = 0x10D3, UnormShort565 = 0x10D4,
    UnormShort555 = 0x10D5, UnormInt101010 = 0x10D6, SignedInt8 = 0x10D7, SignedInt16 = 0x10D8, SignedInt32 = 0x10D9,
    UnsignedInt8 = 0x10DA, UnsignedInt16 = 0x10DB, UnsignedInt32 = 0x10DC, HalfFloat = 0x10DD, Float = 0x10DE,
    UnormInt101010_2 = 0x10E0,
});
constants!(Addressing { None = 0x1130, ClampToEdge = 0x1131, Clamp = 0x1132, Repeat = 0x1133, MirroredRepeat = 0x1134 });
constants!(Filter { Nearest = 0x1140, Linear = 0x1141 });

/// An image whose pixels are stored row by row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Image {
    #[serde(rename = "type")]
    pub kind: ImageType,
    pub channel_order: ChannelOrder,
    pub channel_type: ChannelType,
    /// Width, height and depth, each at least 1. An array's length takes the first place that its images leave free.
    pub extent: [usize; 3],
    /// For one that lies over a buffer: the bytes from one row to the next there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_pitch: Option<usize>,
}

impl Image {
    /// The type of one pixel. A packed pixel is one integer, and one of three channels counts as three pixels.
    pub fn pixel(&self) -> Element {
        use ChannelType as T;
        let scalar = match self.channel_type {
            T::SnormInt8 | T::SignedInt8 => "char",
            T::UnormInt8 | T::UnsignedInt8 => "uchar",
            T::SnormInt16 | T::SignedInt16 => "short",
            T::UnormInt16 | T::UnsignedInt16 | T::UnormShort565 | T::UnormShort555 => "ushort",
            T::SignedInt32 => "int",
            T::UnsignedInt32 | T::UnormInt101010 | T::UnormInt101010_2 => "uint",
            T::HalfFloat => "half",
            T::Float => "float",
        };
        let lanes = Some(self.channels()).filter(|&count| count != 3).unwrap_or(1);
        Element { lanes, ..Element::parse(scalar).expect("the names above are types") }
    }

    /// How many numbers a pixel is stored as.
    fn channels(&self) -> usize {
        use ChannelOrder as O;
        use ChannelType as T;
        match (self.channel_order, self.channel_type) {
            (_, T::UnormShort565 | T::UnormShort555 | T::UnormInt101010 | T::UnormInt101010_2) => 1,
            (O::R | O::Rx | O::A | O::Intensity | O::Luminance | O::Depth, _) => 1,
            (O::Rg | O::Rgx | O::Ra, _) => 2,
            (O::Rgb | O::Srgb, _) => 3,
            (O::Rgba | O::Rgbx | O::Bgra | O::Argb | O::Srgba | O::Srgbx | O::Sbgra | O::Abgr, _) => 4,
        }
    }

    pub fn pixel_size(&self) -> usize {
        self.pixel().scalar.size * self.channels()
    }

    pub fn size(&self) -> Option<usize> {
        let row = self.extent[0].checked_mul(self.pixel_size())?.max(self.row_pitch.unwrap_or(0));
        self.extent[1..].iter().try_fold(row, |size, &side| size.checked_mul(side))
    }
}
