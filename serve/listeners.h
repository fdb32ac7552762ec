/* The sockets that clients connect to. */
#pragma once

/* Takes the addresses, so that one in use fails before any model is loaded. */
void bind_listeners(void);

/* Only now do they accept, so an open port means that the models have been tried. */
void start_listening(void);

/* Closing a listener resets the connections that wait in it, whose requests may have been sent. So new ones are first
 * ignored for a moment, in which those are accepted. A client that was ignored tries again, and is refused. */
void ignore_new_clients(void);
void stop_listening(void);
