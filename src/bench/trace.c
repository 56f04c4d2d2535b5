// The driver loads this into a program through CUDA_INJECTION64_PATH. At exit it appends to the file that
// MATRIX_TRACE names one line for each kernel: its launches, their total time in nanoseconds, and its name.
#include <cupti.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_BYTES (4 << 20)

typedef struct {
  const char* name;
  unsigned long long launches, nanoseconds;
} Kernel;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void* kernels;
static FILE* trace;
static pid_t owner;

static void fail(const char* why) { fprintf(trace, "error %s\n", why); }

static int succeeds(CUptiResult result) {
  const char* why = "an unknown error";
  if (result == CUPTI_SUCCESS) return 1;
  cuptiGetResultString(result, &why);
  fail(why);
  return 0;
}

static int by_name(const void* a, const void* b) { return strcmp(((const Kernel*)a)->name, ((const Kernel*)b)->name); }

static void count(const char* name, unsigned long long nanoseconds) {
  Kernel wanted = {name, 0, 0};
  Kernel** found = tfind(&wanted, &kernels, by_name);
  if (found == NULL) {
    Kernel* kernel = calloc(1, sizeof *kernel);
    if (kernel != NULL && (kernel->name = strdup(name)) != NULL) found = tsearch(kernel, &kernels, by_name);
  }
  if (found == NULL) {
    fail("out of memory");
    return;
  }
  (*found)->launches += 1;
  (*found)->nanoseconds += nanoseconds;
}

static void CUPTIAPI give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = malloc(BUFFER_BYTES);
  *size = *buffer != NULL ? BUFFER_BYTES : 0;
  *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t filled) {
  CUpti_Activity* record = NULL;
  (void)context, (void)stream, (void)size;
  pthread_mutex_lock(&lock);
  while (filled > 0 && cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
    // Later versions of this record only add to its end.
    const CUpti_ActivityKernel9* kernel = (const CUpti_ActivityKernel9*)record;
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || kernel->name == NULL) continue;
    // A kernel that was still running at exit has no times.
    if (kernel->start != 0 && kernel->end > kernel->start) count(kernel->name, kernel->end - kernel->start);
  }
  pthread_mutex_unlock(&lock);
  free(buffer);
}

static void print(const void* node, VISIT visit, int depth) {
  const Kernel* kernel = *(Kernel* const*)node;
  (void)depth;
  if (visit == postorder || visit == leaf) fprintf(trace, "%llu %llu %s\n", kernel->launches, kernel->nanoseconds, kernel->name);
}

static void finish(void) {
  if (getpid() != owner) return;  // A forked child has a copy of the counts.
  succeeds(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  pthread_mutex_lock(&lock);
  twalk(kernels, print);
  pthread_mutex_unlock(&lock);
}

// A reset would take the records that are still on the device with it.
static void CUPTIAPI before_reset(void* own, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* call) {
  (void)own, (void)domain, (void)id;
  if (((const CUpti_CallbackData*)call)->callbackSite == CUPTI_API_ENTER) succeeds(cuptiActivityFlushAll(0));
}

int InitializeInjection(void) {
  CUpti_SubscriberHandle subscriber;
  const char* path = getenv("MATRIX_TRACE");
  if (path == NULL || trace != NULL || (trace = fopen(path, "a")) == NULL) return 1;
  setvbuf(trace, NULL, _IOLBF, 1 << 16);  // Whole lines, since several processes may share the file.
  owner = getpid();
  if (succeeds(cuptiActivityRegisterCallbacks(give_buffer, take_buffer)) &&
      succeeds(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))) {
    atexit(finish);
    if (cuptiSubscribe(&subscriber, before_reset, NULL) == CUPTI_SUCCESS) {
      cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
    }
  }
  return 1;
}
