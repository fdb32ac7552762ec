/* The sockets that clients connect to. */
#pragma once

/* Takes the addresses, so that one in use fails before any model is loaded. */
void bind_listeners(void);

/* Only now do they accept, so an open port means that the models have been tried. */
void start_listening(void);
void stop_listening(void);
