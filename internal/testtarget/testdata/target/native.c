//go:build cgo

#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"

// A thread-local variable in C displaces the slot that holds the current
// goroutine, which catches readers that assume its offset.
static __thread volatile unsigned long counters[8];

void nap(long long nanoseconds) {
	struct timespec remaining = {nanoseconds / 1000000000, nanoseconds % 1000000000};
	counters[0]++;
	while (nanosleep(&remaining, &remaining) != 0 && errno == EINTR) {
	}
}

void read_byte(int fd) {
	char byte;
	while (read(fd, &byte, 1) < 0 && errno == EINTR) {
	}
}

void spin(void) {
	for (;;) {
		counters[1]++;
	}
}

void call_back(void) { parkInCallback(); }

static void *idle_thread(void *unused) {
	for (;;) {
		pause();
	}
	return unused;
}

static void *calling_thread(void *unused) {
	call_back();
	return unused;
}

static int start_thread(void *(*body)(void *)) {
	pthread_t thread;
	return pthread_create(&thread, NULL, body, NULL);
}

int start_idle_thread(void) { return start_thread(idle_thread); }

int start_calling_thread(void) { return start_thread(calling_thread); }
