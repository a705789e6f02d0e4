// Calls a function of the C ABI on Python's objects, in a tenth of the time that ctypes needs to
// describe one array. It knows nothing of any operation.

#include <Python.h>
#include <rowcl.h>
#include <string.h>

// Every parameter of an operation is a pointer or an integer, and is passed in one such word.
_Static_assert(sizeof(void *) == sizeof(int64_t), "the package needs a 64-bit Python");
typedef int64_t Word;
typedef rowcl_status (*Function)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
enum { MOST_ARGUMENTS = 11 };

// From set_up.
static PyObject *dtype_codes, *bad_value, *dtype_name, *descriptor_name;

// Fills `array` from a NumPy array, whose strides are whole elements, or from a DeviceArray. The
// caller's reference keeps the memory alive.
static int describe(PyObject *object, rowcl_array *array) {
  if (!PyObject_CheckBuffer(object)) {
    PyObject *bytes = PyObject_GetAttr(object, descriptor_name);
    if (!bytes) return -1;
    memcpy(array, PyBytes_AsString(bytes), sizeof *array);
    Py_DECREF(bytes);
    return 0;
  }
  PyObject *dtype = PyObject_GetAttr(object, dtype_name);
  PyObject *code = dtype ? PyObject_GetItem(dtype_codes, dtype) : NULL;
  Py_XDECREF(dtype);
  if (!code) return -1;
  *array = (rowcl_array){.dtype = (uint32_t)PyLong_AsLong(code)};
  Py_DECREF(code);
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, PyBUF_STRIDES) < 0) return -1;
  array->host = view.buf;
  array->rank = (uint32_t)view.ndim;
  for (int axis = 0; axis < view.ndim && axis < ROWCL_MAX_RANK; axis++) {
    array->shape[axis] = view.shape[axis];
    array->strides[axis] = view.strides[axis] / view.itemsize;
  }
  PyBuffer_Release(&view);
  if (array->rank <= ROWCL_MAX_RANK) return 0;
  PyErr_Format(bad_value, "an array has %u axes; the limit is rank %d", array->rank,
               ROWCL_MAX_RANK);
  return -1;
}

static int describe_each(PyObject *list, rowcl_array **arrays) {
  Py_ssize_t count = PyList_Size(list);
  if (!(*arrays = PyMem_Malloc(count * sizeof **arrays))) return PyErr_NoMemory(), -1;
  for (Py_ssize_t i = 0; i < count; i++)
    if (describe(PyList_GetItem(list, i), *arrays + i) < 0) return -1;
  return 0;
}

static PyObject *call(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
  (void)module;
  Word words[1 + MOST_ARGUMENTS] = {0};
  rowcl_array arrays[1 + MOST_ARGUMENTS], *listed = NULL;
  int failed = count < 1 || count > 1 + MOST_ARGUMENTS;
  if (failed) PyErr_SetString(PyExc_TypeError, "call takes a function and up to 11 arguments");
  for (Py_ssize_t i = 0; i < count && !failed; i++) {
    PyObject *argument = arguments[i];
    if (argument == Py_None) continue;
    if (PyLong_Check(argument)) {
      failed = (words[i] = PyLong_AsLongLong(argument)) == -1 && PyErr_Occurred();
    } else if (PyBytes_CheckExact(argument)) {
      words[i] = (Word)PyBytes_AsString(argument);
    } else if (PyList_CheckExact(argument) && !listed) {
      failed = describe_each(argument, &listed);
      words[i] = (Word)listed;
    } else {
      failed = describe(argument, arrays + i);
      words[i] = (Word)(arrays + i);
    }
  }
  rowcl_status status = ROWCL_OK;
  if (!failed) {
    PyThreadState *thread = PyEval_SaveThread();
    status = ((Function)words[0])(words[1], words[2], words[3], words[4], words[5], words[6],
                                  words[7], words[8], words[9], words[10], words[11]);
    PyEval_RestoreThread(thread);
  }
  PyMem_Free(listed);
  return failed ? NULL : PyLong_FromLong(status);
}

static PyObject *set_up(PyObject *module, PyObject *arguments) {
  (void)module;
  if (!PyArg_ParseTuple(arguments, "OOUU", &dtype_codes, &bad_value, &dtype_name, &descriptor_name))
    return NULL;
  // Keeps all four alive for good.
  Py_INCREF(arguments);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL, NULL},
                                {"set_up", set_up, METH_VARARGS, NULL},
                                {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
