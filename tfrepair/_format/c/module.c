/* The scanner as a Python module, on the stable ABI. Its interface is in ../_scanner.pyi. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "frames.h"

static PyObject *bytes_of(const void *start, size_t size) {
    return PyBytes_FromStringAndSize(size ? start : "", (Py_ssize_t)size);
}

static PyObject *names_of(const Batch *b, int plugins) {
    PyObject *names = PyTuple_New((Py_ssize_t)b->tags.count);
    for (size_t i = 0; names && i < b->tags.count; i++) {
        const Tag *tag = (const Tag *)b->tags.items + i;
        Slice text = plugins ? tag->plugin : tag->name;
        PyObject *name = bytes_of(text.at, size_of(text));
        if (!name || PyTuple_SetItem(names, (Py_ssize_t)i, name) < 0) Py_CLEAR(names);
    }
    return names;
}

static PyObject *tallies_of(const Batch *b) {
    PyObject *packed = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(b->tags.count * sizeof(Tally)));
    for (size_t i = 0; packed && i < b->tags.count; i++)
        memcpy(PyBytes_AsString(packed) + i * sizeof(Tally), &((const Tag *)b->tags.items)[i].tally, sizeof(Tally));
    return packed;
}

static PyObject *result_of(const Scan *s) {
    const Batch *b = &s->batch;
    if (b->out_of_memory) return PyErr_NoMemory();
    return Py_BuildValue(
        "LLNLddiLNNNNNNNK", (long long)s->at, (long long)s->need, PyBool_FromLong(s->lost),
        (long long)b->records, b->first_time, b->last_time, b->first_form, (long long)b->first_step,
        bytes_of(b->version.at, size_of(b->version)), names_of(b, 0), names_of(b, 1), tallies_of(b),
        bytes_of(b->others, sizeof b->others), bytes_of(b->gaps.items, b->gaps.count * sizeof(Gap)),
        b->rows_dropped ? Py_NewRef(Py_None) : bytes_of(b->rows.items, b->rows.count * sizeof(Row)),
        (unsigned long long)b->digest);
}

static PyObject *py_scan(PyObject *module, PyObject *args) {
    PyObject *data;
    long long start, end, beyond, stop;
    Py_ssize_t max_rows;
    int lost;
    (void)module;
    if (!PyArg_ParseTuple(args, "OLLLLpn", &data, &start, &end, &beyond, &stop, &lost, &max_rows)) return NULL;
    /* The stable ABI of 3.10 has no buffer protocol, so the two concrete types are read directly. */
    int resizable = PyByteArray_Check(data);
    if (!resizable && !PyBytes_Check(data)) return PyErr_Format(PyExc_TypeError, "expected bytes or bytearray");
    long long size = resizable ? PyByteArray_Size(data) : PyBytes_Size(data);
    if (start < 0 || start > end || end > size || beyond < 0 || beyond > INT64_MAX / 2 || stop < 0)
        return PyErr_Format(PyExc_ValueError, "the range is outside the data");
    PyObject *pin = PyMemoryView_FromObject(data); /* forbids resizing while the GIL is released */
    if (!pin) return NULL;
    const char *bytes = resizable ? PyByteArray_AsString(data) : PyBytes_AsString(data);
    Scan s = {.data = (const uint8_t *)bytes + start, .size = end - start, .file_size = end - start + beyond,
              .stop = stop, .lost = lost, .batch = {.max_rows = (size_t)max_rows, .first_form = FORM_EMPTY}};
    Py_BEGIN_ALLOW_THREADS
    scan(&s);
    Py_END_ALLOW_THREADS
    PyObject *result = result_of(&s);
    free_batch(&s.batch);
    Py_DECREF(pin);
    return result;
}

static PyObject *py_seal(PyObject *module, PyObject *data) {
    (void)module;
    if (!PyByteArray_Check(data)) return PyErr_Format(PyExc_TypeError, "expected a bytearray");
    if (!seal((uint8_t *)PyByteArray_AsString(data), (size_t)PyByteArray_Size(data)))
        return PyErr_Format(PyExc_ValueError, "the records' lengths do not add up");
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"scan", py_scan, METH_VARARGS, NULL},
    {"seal", py_seal, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scanner", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__scanner(void) {
    init_checksums();
    const char *name = "C, table CRC";
#ifdef CRC_INSTRUCTION
    if (crc_in_hardware) name = "C, " CRC_INSTRUCTION " CRC";
#endif
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "NAME", name) < 0) Py_CLEAR(module);
    return module;
}
