import base64

import tensorflow as tf

from support.data import DTYPES, dtypes_of, f32, i32, i64, strings, values
from support.harness import Either, Refused, Row, rows
from support.text import NO_TEXTS, TEXTS, noise


@rows("DecodeRaw")
def test_raw(op):
    for dtype in dtypes_of(op, "out_type"):
        numbers = values(dtype, 2, 3)
        yield Row(bytes=strings([row.tobytes() for row in numbers]), out_type=dtype).within(0)
    for dtype in ["uint8", "int16", "int64", "float32", "complex64"]:
        yield Row(bytes=strings("0123456789abcdef"), out_type=dtype, little_endian=False).within(0)
    yield Row(bytes=NO_TEXTS, out_type=tf.int32)
    yield Row(bytes=strings([["", ""]]), out_type=tf.int32)
    yield Refused(bytes=strings(["abcd", "ab"]), out_type=tf.int16)
    yield Refused(bytes=strings(["abc"]), out_type=tf.int16)


@rows("DecodePaddedRaw")
def test_padded_raw(op):
    for dtype in ["uint8", "int16", "int32", "int64"]:
        yield Row(input_bytes=TEXTS.reshape(3, 4), fixed_length=i32(8), out_type=dtype)
    yield Row(input_bytes=strings(["abcd", "abcdefghijkl"]), fixed_length=8, out_type=tf.float32, little_endian=False)
    yield Row(input_bytes=NO_TEXTS, fixed_length=4, out_type=tf.int16)
    yield Refused(input_bytes=TEXTS, fixed_length=i32(3), out_type=tf.int16)
    yield Refused(input_bytes=TEXTS, fixed_length=i32(0), out_type=tf.int16)


@rows("EncodeBase64")
def test_encode_base64(op):
    yield Row(input=noise(40, 9).reshape(4, 10))
    yield Row(input=noise(40, 9), pad=True)
    yield Row(input=NO_TEXTS)


@rows("DecodeBase64")
def test_decode_base64(op):
    encoded = [base64.urlsafe_b64encode(text) for text in noise(40, 9)]
    yield Row(input=strings([encoded, [text.rstrip(b"=") for text in encoded]]))
    for text in ["a", "ab=", "a===", "====", "ab+/", "ab=c", "abc\n", "ab==ab==", "abcde", b"ab\xff"]:
        yield Either(input=strings(text)).only("dynamic")


@rows("DecodeCSV")
def test_csv(op):
    defaults = [i32([-1]), f32([0.5]), strings(["none"]), i64([]), values("float64")]
    records = strings([["1,2.5,abc,4,1e-3", ",,,-9,"], [' 7 ,"3","a,""b""\n",0,inf', '1,2,"",3,4']])
    yield Row(records=records, record_defaults=defaults)
    yield Row(records=NO_TEXTS, record_defaults=defaults)
    yield Row(records=records, record_defaults=defaults[1:3], select_cols=[1, 2])
    yield Row(
        records=strings(['NA;"a']), record_defaults=defaults[1:3], field_delim=";", na_value="NA", use_quote_delim=False
    )
    for record in noise(120, 5, ["a", ",", ",", '"', "\n"])[::2]:
        yield Either(records=strings(record), record_defaults=[strings(["-"])] * 2).only("dynamic")
    for record in ["1,2,a,,5", "1,2,a,4", "1,2,a,4,5,6", "x,2,a,4,5", '1,2,a"b,4,5']:
        yield Refused(records=strings(record), record_defaults=defaults)
    yield Refused(records=strings("1"), record_defaults=[i32([1, 2])])
    yield Refused(records=strings("1,2"), record_defaults=defaults[:2], select_cols=[1, 0])


@rows("ParseTensor")
def test_tensor(op):
    for dtype in DTYPES:
        yield Row(serialized=strings(tf.io.serialize_tensor(values(dtype, 2, 3)).numpy()), out_type=dtype).only(
            "dynamic"
        )
    serialized = strings(tf.make_tensor_proto(7, shape=[2, 2]).SerializeToString())
    yield Row(serialized=serialized, out_type=tf.int32)
    yield Refused(serialized=serialized, out_type=tf.int64)
    yield Refused(serialized=strings(b"\xff"), out_type=tf.int32)
