void nap(long long nanoseconds);
void read_byte(int fd);
void spin(void);
void call_back(void);
int start_idle_thread(void);
int start_calling_thread(void);
