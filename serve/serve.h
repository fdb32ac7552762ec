/* A server for the clients of TensorFlow Serving. docs/architecture.md describes its parts. */
#pragma once

/* `flexor serve`, given the arguments after that word. Returns the exit status. */
int serve(int count, char **arguments);
